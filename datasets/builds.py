"""Writes a build, sharing with earlier builds the shards that hold the same examples."""

import contextlib
import dataclasses
import itertools
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from etils import epath

from ssst_jax.data.builds import shards
from ssst_jax.data.builds.checksums import checksum
from ssst_jax.data.builds.data_dir import TFDS_VERSION
from ssst_jax.data.builds.frame_files import FrameFile
from ssst_jax.data.builds.manifest import FILENAME, Manifest, Shard
from ssst_jax.runtime.errors import UserError

CONFIG_NAME = re.compile(r"fps[\d.]+_[0-9a-f]{12}")
_RECENT_BUILDS = 32  # How many are searched for shards.


class Build:
    """The build that a plan describes, whether it is absent, damaged or whole."""

    def __init__(self, root: Path, plan: Manifest) -> None:
        self._root, self.plan = root, plan
        self.folder = root / plan.dataset / plan.config_name / TFDS_VERSION

    def is_whole(self) -> bool:
        stored = _stored(self.folder)
        if not stored or stored.config_name != self.plan.config_name:
            return False
        if stored.damaged_info(epath.Path(self.folder)):
            return False
        if not all(_holds(self.folder, stored, shard.filename, shard) for shard in stored.shards):
            return False
        # Copying a build leaves shards newer than its manifest. They need not be read again.
        if any(_modified(self.folder / name) > self._written for name in stored.shard_sizes):
            with contextlib.suppress(OSError):
                (self.folder / FILENAME).touch()
        return True

    @property
    def _written(self) -> int:
        return _modified(self.folder / FILENAME)

    def existing_shards(self) -> dict[str, Path]:
        """By the name of each planned shard, an undamaged file with its examples, if any."""
        sought, found = {shard.content: shard for shard in self.plan.shards}, {}
        for folder, stored in self._recent_builds():
            for candidate in stored.shards:
                shard = sought.get(content := candidate.content)
                if shard and _holds(folder, stored, candidate.filename, shard):
                    found[shard.filename] = folder / candidate.filename
                    del sought[content]
            if not sought:
                break
        return found

    def write(
        self, existing: dict[str, Path], write_info: Callable[[Path, Manifest], None]
    ) -> None:
        """Writes the build beside its place, and moves it there. The caller holds the lock.

        Args:
            existing: Files to link to, by shard name. The other shards come from the frame cache.
            write_info: Writes TFDS's own small files into a folder.
        """
        staged = self.folder.with_name(f"incomplete.{secrets.token_hex(3).upper()}_{TFDS_VERSION}")
        staged.mkdir(parents=True)
        try:
            for name, path in existing.items():
                link_or_copy(path, staged / name)
            self._write_shards(staged, [s for s in self.plan.shards if s.filename not in existing])
            sizes = {s.filename: (staged / s.filename).stat().st_size for s in self.plan.shards}
            manifest = dataclasses.replace(self.plan, shard_sizes=sizes)
            write_info(staged, manifest)
            info = {
                p.name: checksum([p.read_bytes()]) for p in staged.iterdir() if p.name not in sizes
            }
            dataclasses.replace(manifest, info_checksums=info).save(epath.Path(staged))
            if self.folder.exists():  # It is damaged. Whatever else it holds stays.
                for name in [*sizes, *info, FILENAME]:
                    (staged / name).replace(self.folder / name)
            else:
                staged.rename(self.folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
            with contextlib.suppress(OSError):
                staged.parent.rmdir()  # If it is empty.

    def _write_shards(self, folder: Path, missing: list[Shard]) -> None:
        for digest, group in itertools.groupby(missing, lambda shard: shard.entry.digest):
            of_recording = list(group)
            indices = (index for shard in of_recording for index in shard.samples)
            jpegs = FrameFile(self._root, digest).read(indices)
            for shard in of_recording:
                shards.write(epath.Path(folder), shard, itertools.islice(jpegs, len(shard.samples)))

    def _recent_builds(self) -> Iterator[tuple[Path, Manifest]]:
        """This build if it is there, then the data set's others, newest first."""
        if self.folder.exists():
            yield self.folder, _stored(self.folder) or self.plan
        manifests = self.folder.parent.parent.glob(f"fps*/{TFDS_VERSION}/{FILENAME}")
        for path in sorted(manifests, key=_modified, reverse=True)[:_RECENT_BUILDS]:
            if path.parent != self.folder and (stored := _stored(path.parent)):
                yield path.parent, stored


def _stored(folder: Path) -> Manifest | None:
    try:
        return Manifest.load(epath.Path(folder))
    except UserError, OSError:
        return None


def _holds(folder: Path, stored: Manifest, filename: str, shard: Shard) -> bool:
    """Whether a build's file has a shard's examples. One that is untouched is not read."""
    path = folder / filename
    if not path.is_file():
        return False
    same_size = path.stat().st_size == stored.shard_sizes.get(filename)
    untouched = same_size and _modified(path) < _modified(folder / FILENAME)
    return untouched or shards.is_sound(epath.Path(path), shard)


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns


def link_or_copy(existing: Path, new: Path) -> None:
    try:
        new.hardlink_to(existing)
    except OSError:  # The file system has no hard links, or the file is someone else's.
        shutil.copyfile(existing, new)
