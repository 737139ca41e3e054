"""Reads a pre-trained model's files, from a folder or from Hugging Face. It unpickles nothing."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ssst_jax.runtime.errors import UserError, some

if TYPE_CHECKING:
    import numpy as np

DEFAULT = "facebook/dinov2-small"
IMAGE_SIZES = 8, 640  # The least and the most that `--image_size` takes.
CONFIG, PREPROCESSOR, WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"
REMEDY = f"docs/encoders.md lists the models that load, such as {DEFAULT}."

# The commit that the published scores were measured with. Other models follow their main branch.
REVISIONS = {"facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
_PUBLISHERS = ("facebook/", "google/", "timm/")
_PICKLES = (".pth", ".pt", ".bin", ".ckpt", ".pkl", ".tar")
_CONVERT = "Convert it to safetensors, as docs/encoders.md shows, and give that folder."


def config(name: str) -> dict[str, Any]:
    """Its `config.json`, with any `preprocessor_config.json` under the key "preprocessor"."""
    if _is_local(name):
        files = [_local_weights(name).with_name(file) for file in (CONFIG, PREPROCESSOR)]
        found, preprocessor = (_object(file) if file.exists() else {} for file in files)
        return found | {"preprocessor": preprocessor}
    found = _object(_download(name, CONFIG))
    # timm publishes no such file, and Meta's hold what DINOv2 gets without one.
    wanted = "model_type" in found and not name.startswith("facebook/dinov2")
    return found | {
        "preprocessor": _object(_download(name, PREPROCESSOR, True) if wanted else None)
    }


def weights(name: str) -> dict[str, "np.ndarray"]:
    """In float32. The imports are too slow for `--help`, which reads this module."""
    import ml_dtypes  # noqa: F401  It lets NumPy read bfloat16.
    import safetensors.numpy

    file = _local_weights(name) if _is_local(name) else _download(name, WEIGHTS)
    assert file
    try:
        arrays = safetensors.numpy.load_file(file)
    except (safetensors.SafetensorError, OSError) as error:
        raise UserError(
            f"{file}: not a whole model in safetensors ({error}). Copy it again. If it is a "
            "renamed PyTorch file, convert it as docs/encoders.md shows."
        ) from error
    return {key: array.astype("float32", copy=False) for key, array in arrays.items()}


def public_name(name: str) -> str:
    """For an export. Folders may identify people, and any unknown `a/b` could be one."""
    return name if name.startswith(_PUBLISHERS) else Path(name).name


def _is_local(name: str) -> bool:
    like_path = name.startswith((".", "/", "~")) or name.endswith((".safetensors", *_PICKLES))
    return like_path or Path(name).exists()


def _local_weights(name: str) -> Path:
    """The file that was named, or a folder's `model.safetensors`, or its only such file."""
    if not (path := Path(name).expanduser()).exists():
        raise UserError(f"--encoder={name}: there is no such folder or file. Check the path.")
    if (path / WEIGHTS).is_file():
        return path / WEIGHTS
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    found = [file for file in files if file.suffix == ".safetensors"]
    if len(found) == 1:
        return found[0]
    if found:
        names = some([file.name for file in found])
        raise UserError(f"--encoder={name}: it holds {names}. Give one of those files.")
    if pickles := [file for file in files if file.suffix in _PICKLES]:
        raise UserError(f"{pickles[0]}: it is a pickle, and opening one can run code. {_CONVERT}")
    raise UserError(f"--encoder={name}: give a folder that holds a {WEIGHTS}. {REMEDY}")


def _download(name: str, file: str, optional: bool = False) -> Path | None:
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(name, file, revision=REVISIONS.get(name)))
    except Exception as error:  # Its own errors, and those of its HTTP client.
        if optional and isinstance(error, huggingface_hub.errors.RemoteEntryNotFoundError):
            return None
        raise UserError(
            f"--encoder={name}: it is no folder, and Hugging Face did not supply its {file} "
            f"({type(error).__name__}). Check the name. With no network, copy the model's "
            f"files into a folder, and give that. If it has only a .pth or .bin file, convert "
            "that as docs/encoders.md shows."
        ) from error


def _object(file: Path | None) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes())) if file else {}
    except (ValueError, TypeError, OSError) as error:
        raise UserError(
            f"{file}: not a JSON object ({error}). Mend it, or copy it again."
        ) from error
