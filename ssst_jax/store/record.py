"""How a checkpoint came to be, and every constant that its predictions depend on."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

from ssst_jax.data import groups
from ssst_jax.data.copies import fingerprints
from ssst_jax.data.operation import FeatureTask, Operation, Task
from ssst_jax.video.preprocess import Preprocessing


@dataclasses.dataclass(frozen=True)
class EncoderSource:
    """The checkpoint that holds an encoder which is too large to repeat in every stage."""

    checkpoint: str  # Relative to the folder that holds this stage's folder.
    checksum: int  # Of that checkpoint's parameters.


@dataclasses.dataclass(frozen=True)
class Record:
    """Saved with each checkpoint, as orbax's custom metadata."""

    stage: str
    steps: int  # How many the stage is to take in all.
    settings: dict[str, Any]  # The flags that shape this stage, by name.
    constants: dict[str, Any]  # The recipe's fixed numbers that prediction uses.
    encoder: dict[str, Any]  # Its `kind` in `encoders.registry`, and its own constants.
    encoder_source: EncoderSource | None  # None where the checkpoint holds the encoder itself.
    precision: str  # As it was asked for. Prediction keeps to it.
    task: Task
    frames_digest: str
    labels_digest: str | None  # None in the stages that see no labels.
    train: dict[str, str]  # Each training video's name, and the digest of its frames.
    groups: list[int]  # Each training video's, in a stage that holds groups out in turn.
    fingerprints: list[str]  # In a classifier, each training video's, by which copies are known.
    absent_phases: list[str]  # In a classifier, those that no training label has.
    parent: "Record | None"  # The finished stage that this one started from.
    origin: "Record | None"  # The model that `--init_from` gave.
    versions: dict[str, str]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        task, source = fields["task"], fields["encoder_source"]
        task = task | {
            "phases": tuple(task["phases"]),
            "preprocessing": Preprocessing.from_json(task["preprocessing"]),
        }
        nested: dict[str, Any] = {
            "task": (FeatureTask if "feature_size" in task else Task)(**task),
            "encoder_source": source and EncoderSource(**source),
            **{key: fields[key] and cls.from_json(fields[key]) for key in ("parent", "origin")},
        }
        return cls(**fields | nested)

    @property
    def recipe(self) -> str:
        return self.settings["recipe"]

    @property
    def lineage(self) -> list["Record"]:
        """The stages behind this one, then itself."""
        return [*(self.parent.lineage if self.parent else []), self]

    @property
    def given_settings(self) -> dict[str, Any]:
        return {name: value for name, value in sorted(self.settings.items()) if value is not None}

    @property
    def seen(self) -> set[str]:
        """The digests of every video that has fed these parameters."""
        earlier = [record.seen for record in (self.parent, self.origin) if record]
        return set(self.train.values()).union(*earlier)

    def trained_on(self, operations: Sequence[Operation]) -> list[Operation]:
        """Those of the operations that have fed these parameters, with their copies and groups."""
        known = [*self.seen, *self._all_fingerprints()]
        trained = set(map(groups.key, fingerprints.seen(operations, known)))
        return [operation for operation in operations if groups.key(operation) in trained]

    def _all_fingerprints(self) -> list[str]:
        return self.fingerprints + (self.origin._all_fingerprints() if self.origin else [])
