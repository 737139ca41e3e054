"""What the trainer asks of a recipe."""

import abc
import math
from typing import Any, NamedTuple

from ssst_jax.data.corpus import Corpus, Table
from ssst_jax.data.samplers import Sampler
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.models import Params
from ssst_jax.stages.base import Stage
from ssst_jax.stored import Record
from ssst_jax.training.checkpoints import Checkpoint


class Outline(NamedTuple):
    """What is known of a stage before any work."""

    flags: tuple[str, ...]  # Those that shape it, beside the recipe, seed and batch size.
    examples: float  # How many it trains on by default. With none, it takes no steps.
    supervised: bool = False
    reads_data: bool = True
    fewest_steps: int = 200

    def steps(self, batch_size: int) -> int:
        return max(self.fewest_steps, math.ceil(self.examples / batch_size)) if self.examples else 0


class Plan(NamedTuple):
    """The parameters that a stage starts from, and any steps to take from there."""

    inherited: Params
    stage: Stage | None = None
    table: Table | None = None
    sampler: Sampler | None = None


class Recipe(abc.ABC):
    """Plans stages on one corpus, and keeps what they can share."""

    def __init__(self, corpus: Corpus, origin: Checkpoint | None) -> None:
        """`origin` is the model to adapt, if any."""
        self._corpus, self._origin = corpus, origin
        self._labelled_samples = int((corpus.labels != UNLABELLED).sum())

    @abc.abstractmethod
    def outline(self, stage: str, values: dict[str, Any]) -> Outline:
        """`values` holds every setting by name."""

    @abc.abstractmethod
    def plan(self, record: Record, parent: Checkpoint | None, precision: str) -> Plan:
        """Does whatever must come before the first step."""

    def encoder_checksum(self, parent: Checkpoint | None) -> int | None:
        """For a stage whose checkpoints leave the encoder out."""
        return None
