"""Finds checkpoints and reads their records, without the time that importing JAX takes."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator
from typing import Any

from etils import epath

from ssst_jax.data.operation import Task
from ssst_jax.data.samplers import Window
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import children, on_bucket
from ssst_jax.video.preprocess import Preprocessing

FORMAT_VERSION = 1
_METADATA = "_CHECKPOINT_METADATA"  # Orbax's own JSON file.


@dataclasses.dataclass(frozen=True)
class Record:
    """How a checkpoint came to be. Saved with it, as orbax's custom metadata."""

    stage: str
    steps: int  # How many the stage is to take in all.
    settings: dict[str, Any]  # The flags that shape this stage, by name.
    task: Task
    frames_digest: str
    labels_digest: str | None  # None in the stages that see no labels.
    train: dict[str, str]  # Each training video's name, and the digest of its frames.
    parent: "Record | None"  # The finished stage that this one started from.
    versions: dict[str, str]
    origin: "Record | None" = None  # The model that `--init_from` gave.
    # Of the encoder stage's parameters, when they are too large to repeat in every checkpoint.
    encoder_checksum: int | None = None
    precision: str = "auto"  # As it was asked for. Prediction keeps to it.

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Record":
        task = fields["task"]
        task = task | {
            "phases": tuple(task["phases"]),
            "preprocessing": Preprocessing(**task["preprocessing"]),
        }
        earlier: dict[str, Any] = {
            key: cls.from_json(fields[key]) for key in ("parent", "origin") if fields.get(key)
        }
        return dataclasses.replace(cls(**fields | earlier), task=Task(**task))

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

    @property
    def window(self) -> Window:
        """The frames that the paper's classifier reads."""
        return Window(self.settings["context"], self.settings["context_seconds"] * self.task.fps)


def is_checkpoint(path: epath.Path) -> bool:
    return (path / _METADATA).exists()


def saved(folder: epath.Path) -> list[epath.Path]:
    """A stage's finished checkpoints, oldest first."""
    paths = [path for path in children(folder / "checkpoints") if path.name.isdecimal()]
    if on_bucket(folder):  # There, an unfinished one has its final name.
        from orbax.checkpoint.utils import is_checkpoint_finalized

        paths = list(filter(is_checkpoint_finalized, paths))
    return sorted(paths, key=lambda path: int(path.name))


def check_exists(path: epath.Path) -> None:
    if not path.exists():
        steps = saved(path.parent.parent) if path.parent.name == "checkpoints" else []
        kept = f"The steps kept are {some(step.name for step in steps)}." if steps else ""
        raise UserError(f"{path}: no such folder. {kept or 'Check the path.'}")


def locate(path: epath.Path, stage: str) -> epath.Path:
    """`stage`'s checkpoint, given a workdir, a stage's folder, an export or the checkpoint."""
    check_exists(path)
    found = [path] if is_checkpoint(path) else saved(path / stage) or saved(path)
    if not found or read_metadata(found[-1])["record"].stage != stage:
        raise UserError(
            f"{path}: it holds no {stage} checkpoint. "
            "Give the workdir of an `ssst train` that ran that stage, or a folder under "
            "fold1/seed0/ of an `ssst compare`."
        )
    return found[-1]


def read_metadata(path: epath.Path) -> dict[str, Any]:
    """A checkpoint's custom metadata, with its `record` as a `Record`."""
    with reading(path):
        metadata = json.loads((path / _METADATA).read_text())["custom_metadata"]
        if metadata.pop("format_version") != FORMAT_VERSION:
            raise UserError(f"{path}: saved by a newer ssst-jax. Upgrade to open it.")
        return metadata | {"record": Record.from_json(metadata["record"])}


def read_record(model: epath.Path) -> Record:
    """A trained model's."""
    return read_metadata(locate(model, "classifier"))["record"]


@contextlib.contextmanager
def reading(path: epath.Path) -> Iterator[None]:
    """Blames whatever goes wrong on the checkpoint."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Orbax and TensorStore raise many kinds.
        raise UserError(
            f"{path}: the checkpoint is damaged ({cause(error)}). Restore it. In a workdir, you "
            "can instead delete that one folder and train again, from the checkpoint before it."
        ) from error


def cause(error: Exception) -> str:
    """The gist of a message that may run to pages."""
    system = re.search(r"OS error \d+: ([^\]]+)|No space left on device", str(error))
    return (system[1] or system[0]) if system else str(error).partition("\n")[0][:200]
