"""Every encoder, by the name under which checkpoints record it."""

import json
import pkgutil
from typing import Any

from ssst_jax.encoders import hub
from ssst_jax.encoders.protocol import Encoder, PretrainedEncoder
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.types import Params

ENCODERS = {
    "gan": "ssst_jax.encoders.gan:GanEncoder",
    "dinov2": "ssst_jax.encoders.vit_families:Dinov2Encoder",
    "vit": "ssst_jax.encoders.vit_families:VitEncoder",
    "timm": "ssst_jax.encoders.vit_families:TimmEncoder",
    "given": "ssst_jax.encoders.given:GivenFeatures",
    "trunk": "ssst_jax.encoders.tuned:Trunk",
    "tuned": "ssst_jax.encoders.tuned:TunedEncoder",
}


def to_json(encoder: Encoder) -> dict[str, Any]:
    """As a checkpoint's record holds it."""
    kind = next(kind for kind, family in _families().items() if family is type(encoder))
    return {"kind": kind, **json.loads(json.dumps(vars(encoder), default=to_json))}


def from_json(fields: dict[str, Any]) -> Encoder:
    constants = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    constants |= {name: from_json(v) for name, v in fields.items() if isinstance(v, dict)}
    if (kind := constants.pop("kind")) not in ENCODERS:
        raise UserError(f"The model's encoder is of an unknown kind, {kind!r}. Upgrade ssst-jax.")
    return pkgutil.resolve_name(ENCODERS[kind])(**constants)


def load_pretrained(name: str, image_size: int | None = None) -> tuple[PretrainedEncoder, Params]:
    """Reads a model by its Hugging Face name or from a folder, by default for its own size."""
    config = hub.config(name)
    try:
        for family in _families().values():
            if issubclass(family, PretrainedEncoder) and family.recognises(config):
                return family.load(config, hub.weights(name), image_size)
        cause = f"its model_type is {config.get('model_type')}"
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"its {hub.CONFIG} does not describe a whole model ({error!r})"
    except ValueError as error:
        cause = str(error)
    raise UserError(f"--encoder={name}: {cause}. {hub.REMEDY}")


def _families() -> dict[str, type[Encoder]]:
    return {kind: pkgutil.resolve_name(name) for kind, name in ENCODERS.items()}
