"""`--labels`: a folder of label files that stand in for those of a source that is left as it is."""

import os
from collections.abc import Iterable
from pathlib import Path

from ssst_jax.data.sources.listing import list_files, plain_name
from ssst_jax.labels import registry
from ssst_jax.labels.annotations import Annotations
from ssst_jax.runtime.errors import UserError

IN_WORKDIR = "saved_labels"  # Where `ssst label` keeps the tables that cannot go into the source.


def saved_in(workdir: os.PathLike[str]) -> Path | None:
    return folder if (folder := Path(workdir, IN_WORKDIR)).is_dir() else None


def read(folder: Path, recordings: Iterable[str]) -> dict[str, Annotations | None]:
    """The labels of each recording that has a file there. An empty file says that it has none."""
    names = {name.casefold(): name for name in recordings}
    found: dict[str, Annotations | None] = {}
    for file in list_files(folder):
        if file.suffix not in registry.suffixes():
            continue
        name = names.get(plain_name(file.path.stem).casefold())
        if name is None or name in found:
            cause = "no recording has its name" if name is None else f"{name} has another file"
            raise UserError(f"{file}: {cause}. Rename it, or move it out.")
        found[name] = file.read_labels() if file.size else None
    return found
