"""Runs stages on one split: resumes each, hands parameters on, and starts its loop."""

import dataclasses
import functools
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ssst_jax.data import groups
from ssst_jax.data.copies import fingerprints
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.operation import Operation, Task
from ssst_jax.encoders import registry as encoders
from ssst_jax.encoders.precision import resolve
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.recipes import familiarity
from ssst_jax.recipes.config import TrainConfig
from ssst_jax.recipes.fits import Fits
from ssst_jax.recipes.planning import Plan, StageSpec
from ssst_jax.recipes.protocol import Recipe
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.float32 import full_float32
from ssst_jax.runtime.progress import note
from ssst_jax.runtime.types import Params
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.store.stage_folder import StageFolder
from ssst_jax.store.workdir import CLASSIFIER, find_checkpoint
from ssst_jax.temporal import histories
from ssst_jax.training import loop, mesh, provenance
from ssst_jax.training.feed import Feed
from ssst_jax.training.stage import State
from ssst_jax.training.steps import initial_state


@dataclasses.dataclass
class Trainer:
    """Trains on these operations. It is never given the test videos."""

    recipe: Recipe
    task: Task
    operations: Sequence[Operation]
    origin: Checkpoint | None = None  # A model to adapt.

    def __post_init__(self) -> None:
        if not self.operations:
            raise UserError("No recording is left to train on. Add one, or give --all_videos.")
        self.operations = groups.for_cross_fitting(self.operations)
        self._corpus = Corpus(self.operations)
        self._planner = self.recipe.planner()(self._corpus, self.origin)

    def settled(self, config: TrainConfig, begun: Checkpoint | None) -> TrainConfig:
        """With the defaults that follow the data, or any checkpoint that the run has."""
        return self._planner.settled(config, begun.record.lineage[0] if begun else None)

    def spec(self, name: str, config: TrainConfig) -> StageSpec:
        return self._planner.spec(name, config)

    def check_labelled(self) -> None:
        """Refuses early what the classifier stage would refuse after the others."""
        if len(set(self._corpus.labels.tolist()) - {UNLABELLED}) < 2:
            raise UserError(
                "The training videos need labels for at least two phases. Label at least two "
                "recordings: one to train on, and one to test on. With only one, give --all_videos."
            )

    @full_float32()
    def run(
        self, name: str, config: TrainConfig, folder: StageFolder, parent: Checkpoint | None = None
    ) -> Checkpoint:
        """Brings a stage to its last step, and returns that checkpoint.

        It builds on the `parent` stage. Whatever that lacks starts afresh.
        """
        mesh.check_batch_size(config.batch_size)
        saved = folder.latest()
        config = self.settled(config, parent or saved)
        record = self._record(name, config, folder, parent, saved)
        provenance.check_hosts_agree(record)
        if parent:
            provenance.check_parent(parent, record, config.architecture())
        if saved:
            provenance.check_resumable(saved, record)
        if saved and _ancestry(saved.record) != _ancestry(record):
            folder.set_aside()
            saved = None
        if saved and saved.step == record.steps:
            note(f"{name}: already trained for {saved.step} steps")
            if name == CLASSIFIER and saved.step < saved.record.steps:
                note("It stopped early, so it is not calibrated. One more step would mend that.")
            kept = _keeping(record, saved, "constants", "encoder", "versions", "precision")
            return dataclasses.replace(saved, record=kept)

        started = time.monotonic()
        record = _keeping(record, saved, "constants", "encoder")
        fits = Fits(folder.path / "fits" if record.steps else None)
        if not saved:  # Any are from a run that may have had other settings.
            fits.remove()
        plan = self._planner.plan(record, parent, resolve(config.precision), fits)
        if name == CLASSIFIER and "familiarity" not in plan.inherited and self.task.has_frames:
            plan.inherited["familiarity"] = fits.tree("familiarity", lambda: self._familiarity)
        if name == CLASSIFIER:
            plan.inherited["remaining"] = histories.fit(self.operations)
        record = dataclasses.replace(record, encoder=encoders.to_json(plan.encoder))
        self._train(plan, _keeping(record, saved, "encoder"), config, folder, saved)
        fits.remove()
        note(f"{name}: reached step {record.steps} in {time.monotonic() - started:.0f} s")
        return find_checkpoint(folder.path, name)

    @functools.cached_property
    def _familiarity(self) -> Params:
        """For a recipe whose features cannot tell unfamiliar samples."""
        return familiarity.of_appearance(self._corpus, self.task.fps)

    def _train(
        self,
        plan: Plan,
        record: Record,
        config: TrainConfig,
        folder: StageFolder,
        saved: Checkpoint | None,
    ) -> None:
        number = self.recipe.stages.index(record.stage)
        key = jax.random.fold_in(jax.random.PRNGKey(config.seed), number)
        if plan.descent is None:
            state = State(jax.numpy.zeros((), int), key, plan.inherited, ())
            folder.save(0, record, state.to_parts())
            return
        stage, table, sampler, finish = plan.descent
        state = initial_state(stage, key, plan.inherited)
        if saved:
            note(f"{record.stage}: resuming from step {saved.step}")
            # The subtrees are the saved ones, though a later version may fit more.
            state = State.from_parts(saved.load(state.to_parts() | {"params": None}))
        feed = Feed(table, sampler, config.batch_size, (config.seed, number))
        loop.train(stage, state, feed, folder, record, config.checkpoint_every, finish)

    def _record(
        self,
        name: str,
        config: TrainConfig,
        folder: StageFolder,
        parent: Checkpoint | None,
        saved: Checkpoint | None,
    ) -> Record:
        """The stage as it is asked for now. Only its plan can fill in the encoder."""
        spec, corpus, values = self.spec(name, config), self._corpus, config.values()
        if spec.supervised:
            self.check_labelled()
        default = spec.steps(config.batch_size)
        steps = config.given_steps(name) or (saved and saved.record.steps) or default
        flags = "recipe", *(("seed", "batch_size") if spec.reads_data else ()), *spec.flags
        if saved:  # What is left to the recipe stays as the run began.
            values |= {f: saved.record.settings.get(f) for f in flags if values[f] is None}
        origin = f"model {self.origin.checksums['params']:08x}" if self.origin else None
        holder = parent.encoder_holder() if parent and not spec.holds_encoder else None
        return Record(
            stage=name,
            steps=steps if default else 0,
            settings={flag: values[flag] for flag in flags} | {"init_from": origin},
            constants=dict(spec.constants),
            encoder={},
            encoder_source=folder.source_of(holder) if holder else None,
            precision=config.precision,
            task=self.task,
            frames_digest=corpus.frames_digest if spec.reads_data else "",
            labels_digest=corpus.labels_digest if spec.supervised else None,
            train={op.name: op.digest for op in self.operations if spec.reads_data},
            groups=groups.indices(self.operations) if spec.cross_fitted else [],
            fingerprints=[fingerprints.of(op) for op in self.operations if name == CLASSIFIER],
            absent_phases=self._absent_phases() if name == CLASSIFIER else [],
            parent=parent.record if parent else None,
            origin=self.origin.record if self.origin else None,
            versions=provenance.versions() | {"precision": resolve(config.precision)},
        )

    def _absent_phases(self) -> list[str]:
        present = set(np.unique(self._corpus.labels).tolist())
        return [phase for index, phase in enumerate(self.task.phases) if index not in present]


def _keeping(record: Record, saved: Checkpoint | None, *fields: str) -> Record:
    """The record with these fields as any saved checkpoint has them."""
    kept: dict[str, Any] = {name: getattr(saved.record, name) for name in fields} if saved else {}
    return dataclasses.replace(record, **kept)


def _ancestry(record: Record) -> tuple[Any, ...]:
    stages = [(earlier.stage, earlier.steps, earlier.settings) for earlier in record.lineage[:-1]]
    return record.encoder_source and record.encoder_source.checksum, stages
