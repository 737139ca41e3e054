"""Finds and clears what a killed `prepare` left unfinished, and nothing else."""

import contextlib
import re
from pathlib import Path

from ssst_datasets.builds import CONFIG_NAME
from ssst_jax.data.builds import frame_files
from ssst_jax.data.builds.data_dir import TFDS_VERSION
from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError

_SCRATCH = r"tmp[a-z0-9_]{8}\.tmp"  # As `tempfile` names them.
_STAGED = rf"incomplete\.[A-Z0-9]{{6}}_{re.escape(TFDS_VERSION)}"
_BUILD_FILE = (
    r"\w+-\w+\.array_record-\d{5,}-of-\d{5,}"
    r"|(dataset_info|features|metadata)\.json|phase\.labels\.txt|LICENSE"
)


def find(root: Path, dataset: str) -> list[Path]:
    """Unfinished files, each before its folder. A running `prepare` has such files too."""
    found = _unfinished_frames(root / frame_files.FOLDER)
    for config in _folders(root / dataset, CONFIG_NAME.pattern):
        for staged in _folders(config, _STAGED):
            found += _ours(staged, rf"{_BUILD_FILE}|\.({_BUILD_FILE})\.\d+\.tmp")
    return found


def clear(root: Path, dataset: str) -> None:
    """The caller holds the frame cache's lock, so no other `prepare` is running."""
    _delete(find(root, dataset))
    for folder in _folders(root / frame_files.FOLDER, r"process\d+"):
        if _unfinished_frames(folder):
            with contextlib.suppress(UserError, OSError), locks.exclusive(folder):
                clear_scratch(folder)


def process_folder(root: Path, index: int) -> Path:
    """Where one process of several decodes, under that folder's own lock."""
    return root / frame_files.FOLDER / f"process{index}"


def clear_scratch(folder: Path) -> None:
    """The caller holds this process folder's lock."""
    _delete(_unfinished_frames(folder))


def _unfinished_frames(folder: Path) -> list[Path]:
    scratches = _folders(folder, _SCRATCH)
    return [path for scratch in scratches for path in _ours(scratch, rf"frames\.zip|{_SCRATCH}")]


def _delete(paths: list[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):  # It may be another user's.
            if not path.is_dir():
                path.unlink()
                continue
            path.rmdir()
            if CONFIG_NAME.fullmatch(path.parent.name):
                path.parent.rmdir()  # If it holds no finished build.


def _folders(parent: Path, pattern: str) -> list[Path]:
    named = (path for path in parent.glob("*") if re.fullmatch(pattern, path.name))
    return [path for path in named if path.is_dir() and not path.is_symlink()]


def _ours(folder: Path, pattern: str) -> list[Path]:
    """The files that have our names, and the folder too if it holds no others."""
    held = list(folder.glob("*"))
    ours = [path for path in held if re.fullmatch(pattern, path.name) and not path.is_dir()]
    return [*ours, folder] if ours == held else ours
