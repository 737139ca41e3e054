"""Chooses a builder for a source, and runs it."""

from pathlib import Path

from ssst_datasets.base import PhaseBuilder
from ssst_datasets.cholec80 import Cholec80
from ssst_datasets.folder import Folder
from ssst_datasets.m2cai16 import M2cai16
from ssst_jax.data import prepared
from ssst_jax.data.config import DataConfig
from ssst_jax.data.source import VIDEO_SUFFIXES, list_files
from ssst_jax.runtime.progress import note

BUILDERS: dict[str, type[PhaseBuilder]] = {b.name: b for b in (M2cai16, Cholec80, Folder)}


def build(source: Path, config: DataConfig, as_default: bool) -> prepared.PreparedData:
    builder = BUILDERS[config.dataset or _layout(source)](
        source=source,
        fps=config.fps,
        phases=config.phases,
        label_fps=config.label_fps,
        data_dir=config.data_dir,
    )
    for message in builder.notes:
        note(message)
    builder.download_and_prepare(as_default=as_default)
    return prepared.PreparedData(builder.data_dir)


def _layout(source: Path) -> str:
    """A public data set's name when most videos are its own, else `folder`."""
    files = list_files(source)
    videos = {file.path.stem for file in files if file.suffix in VIDEO_SUFFIXES}
    if len(videos & M2cai16.SPLITS.keys()) > len(videos) / 2:
        return M2cai16.name
    # Anyone might name a video `video01`, so Cholec80 must show its own folder too.
    annotated = any("phase_annotations" in file.path.parts for file in files)
    if annotated and len(videos & Cholec80.SPLITS.keys()) > len(videos) / 2:
        return Cholec80.name
    return Folder.name
