"""Finds a pre-trained model's files, in a folder or on Hugging Face."""

from pathlib import Path

from ssst_jax.runtime.errors import UserError

DEFAULT = "facebook/dinov2-small"
CONFIG, WEIGHTS = "config.json", "model.safetensors"
REMEDY = "Give facebook/dinov2-small, -base or -large, or a folder that holds such a model."

# The commit that the published scores were measured with. Other models follow their main branch.
_REVISIONS = {"facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
_PUBLISHERS = ("facebook/", "google/", "timm/")


def fetch(name: str, file: str) -> Path:
    if (folder := Path(name).expanduser()).exists() or name.startswith((".", "/", "~")):
        if not (folder / file).is_file():
            raise UserError(f"--encoder={name}: {folder / file} is missing. {REMEDY}")
        return folder / file
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(name, file, revision=_REVISIONS.get(name)))
    except Exception as error:  # Its own errors, and those of its HTTP client.
        raise UserError(
            f"--encoder={name}: it is no folder, and Hugging Face did not supply it "
            f"({type(error).__name__}). Check the name. With no network, copy the model's "
            f"{CONFIG} and {WEIGHTS} into a folder, and give that."
        ) from error


def public_name(name: str) -> str:
    """For an export. Folders may identify people, and any unknown `a/b` could be one."""
    return name if name.startswith(_PUBLISHERS) else Path(name).name
