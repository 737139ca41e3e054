"""What the rest of the program asks of a recipe. Describing one does not import JAX."""

import abc
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ssst_jax.recipes.config import TrainConfig
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.types import Outputs, Params

if TYPE_CHECKING:
    import numpy as np

    from ssst_jax.recipes.planning import Planner
    from ssst_jax.store.record import Record


class Predictor(Protocol):
    """From a recording's features to named outputs, among them `probabilities`."""

    def inputs(self, features: "np.ndarray", jpeg: bytes) -> "np.ndarray":
        """A sample's features as the other methods take them, with whatever its frame adds."""

    def modes(self, features: Iterable["np.ndarray"], offline: bool) -> list[Outputs]:
        """Features, each [D] -> the online outputs [T, ...], and then any offline ones."""

    def stream(self) -> Callable[["np.ndarray"], Outputs]:
        """A call that takes each sample's features [D] in turn, and gives its online outputs."""


@dataclasses.dataclass(frozen=True)
class Ablation:
    """One row of `ssst compare`."""

    description: str
    # Each stage before the classifier, and its folder's name. Rows with one name share that stage.
    pretraining: Mapping[str, str] = dataclasses.field(default_factory=dict)
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    unlabelled: bool = True  # Whether it trains on unlabelled videos too.
    default: bool = False  # Whether it runs when --models is not given.


class Curves(NamedTuple):
    """One panel of the report's training figure."""

    title: str
    stage: str
    metrics: tuple[str, ...]


class Recipe(abc.ABC):
    """Each method imports what it needs, so that prediction loads no training code."""

    config: type[TrainConfig]
    stages: tuple[str, ...]  # In order. The last is `classifier`.
    adapted_stages: tuple[str, ...]  # Those that `--init_from` runs.
    control: str  # The ablation that the others are measured against.
    curves: tuple[Curves, ...]  # Of the stages before the classifier.

    @abc.abstractmethod
    def ablations(self, config: Any) -> dict[str, Ablation]:
        """Those that make sense with this config, by name."""

    @abc.abstractmethod
    def planner(self) -> type["Planner"]:
        """Says what each stage trains, and on what."""

    @abc.abstractmethod
    def predictor(self, record: "Record", params: Params) -> Predictor:
        """Built from a classifier's checkpoint alone: it reads no constant from the code."""

    def chosen(self, config: TrainConfig, names: Sequence[str] = ()) -> dict[str, Ablation]:
        """The ablations that `--models` names, or else the default ones."""
        known = self.ablations(config)
        if not set(names) <= known.keys():
            raise UserError(
                f"--models={','.join(names)}: with --recipe={config.recipe} and these flags, "
                f"choose from {', '.join(known)}."
            )
        defaults = {name: ablation for name, ablation in known.items() if ablation.default}
        return {name: known[name] for name in names} or defaults
