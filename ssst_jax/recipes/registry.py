"""Every recipe, by its `--recipe` name."""

from collections.abc import Mapping
from typing import Any

from ssst_jax.recipes.config import TrainConfig
from ssst_jax.recipes.dinov2.recipe import Dinov2Recipe
from ssst_jax.recipes.paper.recipe import PaperRecipe
from ssst_jax.recipes.protocol import Recipe
from ssst_jax.runtime.errors import UserError, some

RECIPES: dict[str, Recipe] = {each.config.recipe: each for each in (PaperRecipe(), Dinov2Recipe())}
DEFAULT = "paper"


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise UserError(f"There is no recipe {name!r} in this version, only {some(RECIPES)}.")
    return RECIPES[name]


def configure(given: Mapping[str, Any], on_features: bool = False) -> TrainConfig:
    """The config for flat settings, among them any `recipe`."""
    from ssst_jax.runtime.progress import note  # Too slow to import for --help.

    given = _for_features(given) if on_features else given
    kind = recipe_named(given.get("recipe", DEFAULT)).config
    for name in (name for name in given if name not in ("recipe", *kind.names())):
        owners = [other for other, recipe in RECIPES.items() if name in recipe.config.names()]
        if not owners:
            raise UserError(f"There is no setting {name!r}.")
        if kind.recipe == DEFAULT:  # --recipe was probably forgotten.
            raise UserError(f"--{name} needs --recipe={owners[0]}.")
        note(f"Only --recipe={owners[0]} uses --{name}.")
    config = kind(**{name: given[name] for name in kind.names() if name in given})
    if "recipe" not in given:
        note("Using the paper's recipe. For your own videos, --recipe=dinov2 is far more accurate.")
    return config


def _for_features(given: Mapping[str, Any]) -> Mapping[str, Any]:
    """The default recipe is then the first that needs no frames."""
    for name in [given["recipe"]] if "recipe" in given else RECIPES:
        if (settings := recipe_named(name).config.for_features(given)) is not None:
            return settings | {"recipe": name}
    raise UserError(f"--recipe={name} learns from video, and --features has none. Leave it out.")


def stage_names() -> list[str]:
    """Of every recipe, earlier stages first."""
    places = {name: place for each in RECIPES.values() for place, name in enumerate(each.stages)}
    return sorted(places, key=places.__getitem__)


def own_stage(recipe: Recipe, name: str) -> str:
    """A recipe's stage. The name of any recipe's first stage stands for its first."""
    if name not in recipe.stages and name in (each.stages[0] for each in RECIPES.values()):
        return recipe.stages[0]
    if name not in recipe.stages:
        raise UserError(f"--stage={name}: this recipe's stages are {', '.join(recipe.stages)}.")
    return name
