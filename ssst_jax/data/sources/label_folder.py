"""`--labels`: a folder of label files that stand in for those of a source that is left as it is."""

import os
from collections.abc import Iterable
from pathlib import Path

from ssst_jax.data.sources import excerpts
from ssst_jax.data.sources.listing import list_files, plain_name
from ssst_jax.labels import registry
from ssst_jax.labels.annotations import Annotations
from ssst_jax.runtime.errors import UserError

IN_WORKDIR = "saved_labels"  # Where `ssst label` keeps the tables that cannot go into the source.


def saved_in(workdir: os.PathLike[str]) -> Path | None:
    return folder if (folder := Path(workdir, IN_WORKDIR)).is_dir() else None


def read(
    folder: Path, recordings: Iterable[str], tier: str | None = None
) -> dict[str, Annotations | None]:
    """The labels of each recording that has a file there. An empty file says that it has none."""
    names = {name.casefold(): name for name in recordings}
    found: dict[str, Annotations | None] = {}
    files = [file for file in list_files(folder) if file.suffix in registry.suffixes()]
    for file in excerpts.by_video(files, excerpts.by_path(names.values())):
        given = file.video if isinstance(file, excerpts.Excerpt) else plain_name(file.path.stem)
        if file.is_prediction and given.casefold() not in names:
            raise UserError(f"{file}: it is named like a prediction. Rename it, or move it out.")
        name = names.get(given.casefold()) or names.get(given.casefold().removesuffix("-phase"))
        if name is None or name in found:
            cause = f"no recording is named {given}" if name is None else f"{name} has another file"
            raise UserError(f"{file}: {cause}. Rename it, or move it out.")
        found[name] = file.read_labels(tier=tier) if file.size else None
    return found
