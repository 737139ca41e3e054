"""The data sets that `--dataset` offers. A builder, and with it TFDS, is imported on first use."""

import pkgutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ssst_datasets.base import PhaseBuilder
    from ssst_jax.data.sources.listing import SourceFile

# Each builder under its own `name`. They are asked in this order whether a source is theirs.
BUILDERS = {
    "m2cai16": "ssst_datasets.m2cai16:M2cai16",
    "cholec80": "ssst_datasets.cholec80:Cholec80",
    "jigsaws": "ssst_datasets.jigsaws:Jigsaws",
    "cataract101": "ssst_datasets.cataract101:Cataract101",
    "autolaparo": "ssst_datasets.autolaparo:AutoLaparo",
    "heichole": "ssst_datasets.heichole:HeiChole",
    "multibypass140": "ssst_datasets.multibypass140:MultiBypass140",
    "folder": "ssst_datasets.folder:Folder",
}
FALLBACK = "folder"  # For a source that no builder recognises.


def builder_class(name: str) -> type[PhaseBuilder]:
    return pkgutil.resolve_name(BUILDERS[name])


def recognised(files: Sequence[SourceFile]) -> str:
    """The data set whose layout a source's files have."""
    return next((name for name in BUILDERS if builder_class(name).recognises(files)), FALLBACK)
