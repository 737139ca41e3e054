"""Brings a stored checkpoint's metadata up to today's format, in memory. Files never change.

The numbers here are what each version's code used. They must not follow today's defaults.
"""

import re
from typing import Any

from etils import epath

from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import resolved

FORMAT_VERSION = 3

_V1_HMM = {"effective_samples": 16, "offset_lifetime": 4, "degrees_of_freedom": 10}
_V1_CONSTANTS = {
    "paper": {"hmm": _V1_HMM, "emission_scale": 2.0, "lag_power": 2},
    "dinov2": {"hmm": _V1_HMM, "fusion": {"weight": 0.6, "floor": 0.05}},
}
_V2_FEATURES = {"components": None, "recency": None}
_V2_PAPER: dict[str, dict[str, Any]] = {
    "sorter": _V2_FEATURES,
    "classifier": _V2_FEATURES
    | {
        "weights": {"frame_weight": 0.0, "span_weight": 3**-0.5, "lstm_weight": 1.0},
        "fusion_weight": 0.0,
        "cross_fitted": False,
    },
}
V1_ENCODERS: dict[str, dict[str, Any]] = {
    "paper": {"kind": "gan", "image_size": 64, "frame_size": 72},
    "dinov2": {
        "kind": "dinov2",
        "image_size": 224,
        "frame_size": 224,
        "pixel_mean": [0.485, 0.456, 0.406],
        "pixel_deviation": [0.229, 0.224, 0.225],
        "norm_epsilon": 1e-6,
        "read_sixths": [3, 4, 5, 6],
    },
}


def migrated(metadata: dict[str, Any], path: epath.Path) -> dict[str, Any]:
    """The metadata of the checkpoint at `path`, with a record in today's format."""
    if metadata["format_version"] > FORMAT_VERSION:
        raise UserError(f"{path}: saved by a newer ssst-jax. Upgrade to open it.")
    record = metadata["record"]
    if metadata["format_version"] < 2:
        record = _from_v1(record, path)
    if metadata["format_version"] < 3:
        record = _from_v2(record)
    return metadata | {"record": _with_image_size(record)}


def _with_image_size(record: dict[str, Any]) -> dict[str, Any]:
    """Before that flag, a pre-trained encoder always had its own size."""
    added = {"image_size": None} if "encoder" in record["settings"] else {}
    earlier = {key: record[key] and _with_image_size(record[key]) for key in ("parent", "origin")}
    return record | earlier | {"settings": added | record["settings"]}


def _from_v2(record: dict[str, Any]) -> dict[str, Any]:
    """Version 2's `paper` recipe only standardised its features, and calibrated nothing."""
    added = _V2_PAPER.get(record["stage"], {}) if record["settings"]["recipe"] == "paper" else {}
    earlier = {name: record[name] and _from_v2(record[name]) for name in ("parent", "origin")}
    return record | earlier | {"constants": added | record["constants"]}


def _from_v1(record: dict[str, Any], path: epath.Path) -> dict[str, Any]:
    """Version 1 read its constants from the code, and knew its encoder by checksum alone."""
    record = dict(record)
    recipe, checksum = record["settings"]["recipe"], record.pop("encoder_checksum")
    source, first = None, record
    while first["parent"]:
        first = first["parent"]
    if checksum is not None:
        checkpoint = f"{_v1_encoder_folder(path)}/checkpoints/{first['steps']}"
        source = {"checkpoint": checkpoint, "checksum": checksum}
    cross_fitted = recipe == "dinov2" and record["labels_digest"] is not None
    return record | {
        "constants": _V1_CONSTANTS[recipe] if record["stage"] == "classifier" else {},
        "encoder": V1_ENCODERS[recipe],
        "encoder_source": source,
        "groups": list(range(len(record["train"]))) if cross_fitted else [],  # Each video alone.
        "fingerprints": [],  # Its digests still tell exact copies.
        "absent_phases": [],
        "parent": record["parent"] and _from_v1(record["parent"], path),
        "origin": record["origin"] and _from_v1(record["origin"], path),
    }


def _v1_encoder_folder(path: epath.Path) -> str:
    """`encoder/` was the stage's sibling, but a comparison kept a frozen one at its top."""
    home = resolved(path / "../../..")
    for depth in (2, 4):  # A shared stage lies in `fold1/seed0/`, and a model's two folders down.
        folders = home.parts[-depth:]
        if re.fullmatch(r"fold\d+/seed\d+(/labelled_.*)?", "/".join(folders)):
            return "encoder" if (home / "encoder").exists() else "../" * depth + "encoder"
    return "encoder"
