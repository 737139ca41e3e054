"""A build's `metadata.json`: its recordings, their labels, and the shards that hold them."""

import collections
import dataclasses
import functools
import hashlib
import json
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from etils import epath

from ssst_jax.data.builds import checksums
from ssst_jax.data.builds.checksums import Damaged
from ssst_jax.data.operation import Task
from ssst_jax.labels.intervals import Points
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.errors import UserError
from ssst_jax.video.preprocess import Preprocessing

FORMAT_VERSION = 2
FILENAME = "metadata.json"

# A corrected label rewrites its shard, so shards are small. But TFDS keeps each one open once it
# has read from it, and macOS allows a process 256 open files, so they grow with their split.
_SHARD_FRAMES = [checksums.BLOCK_FRAMES << doublings for doublings in range(7)]
_MOST_SHARDS = 220


@dataclasses.dataclass(frozen=True)
class Entry:
    """One recording of a build."""

    name: str
    split: str
    digest: str  # Of the prepared frames.
    runs: Sequence[Sequence[int]]  # [phase id, samples], in order.
    group: str | None = None
    checksums: Sequence[int] = ()  # Of each block of frames. Version 1 stored none.
    points: Points = ()  # Shards do not hold them, so TFDS gives their samples as unlabelled.
    surgeon: str | None = None
    keyframe_lag: float = 0.0

    @functools.cached_property
    def labels(self) -> np.ndarray:
        """[T] phase ids, or UNLABELLED."""
        ids, counts = np.transpose(self.runs)
        return np.repeat(ids, counts)

    def __len__(self) -> int:
        return sum(count for _, count in self.runs)

    def to_json(self) -> dict[str, Any]:
        """Later fields are written only where they are set, since the content names the build."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        later = "points", "surgeon", "keyframe_lag"
        return {name: v for name, v in fields.items() if v or name not in later}


@dataclasses.dataclass(frozen=True)
class Shard:
    """One ArrayRecord file, with consecutive samples of one recording."""

    filename: str
    entry: Entry
    samples: range
    fps: float

    @property
    def content(self) -> tuple[object, ...]:
        """Equal for shards that hold the same examples, in whichever build."""
        labels = self.entry.labels[self.samples.start : self.samples.stop]
        return self.entry.name, self.entry.digest, self.fps, self.samples, labels.tobytes()


@dataclasses.dataclass(frozen=True)
class Manifest:
    """What a build holds."""

    dataset: str
    task: Task
    entries: Sequence[Entry]
    shard_frames: dict[str, int]  # By split.
    # By file name, once the build is written: the shards, and TFDS's own small files.
    shard_sizes: dict[str, int] = dataclasses.field(default_factory=dict)
    info_checksums: dict[str, int] = dataclasses.field(default_factory=dict)

    @classmethod
    def plan(cls, dataset: str, task: Task, entries: Sequence[Entry]) -> Self:
        """A build to be written. Labels have no say in where its shards start."""
        lengths = collections.defaultdict(list)
        for entry in entries:
            lengths[entry.split].append(len(entry))
        return cls(dataset, task, entries, {s: _shard_frames(n) for s, n in lengths.items()})

    @functools.cached_property
    def config_name(self) -> str:
        """The rate and a fingerprint of the content, since a TFDS build never changes."""
        digest = hashlib.sha256(json.dumps(self._content(), sort_keys=True).encode())
        return f"fps{self.task.fps:g}_{digest.hexdigest()[:12]}"

    @functools.cached_property
    def shards(self) -> list[Shard]:
        """Split by split, in the order of their examples, and under the names that TFDS expects."""
        shards = []
        for split, size in self.shard_frames.items():
            entries = (entry for entry in self.entries if entry.split == split)
            pieces = [
                (entry, samples[first : first + size])
                for entry in entries
                for samples in [range(len(entry))]
                for first in samples[::size]
            ]
            for index, (entry, samples) in enumerate(pieces):
                filename = f"{self.dataset}-{split}.array_record-{index:05}-of-{len(pieces):05}"
                shards.append(Shard(filename, entry, samples, self.task.fps))
        return shards

    @property
    def shard_lengths(self) -> dict[str, list[int]]:
        """By split, how many examples each shard holds."""
        return {
            split: [len(shard.samples) for shard in self.shards if shard.entry.split == split]
            for split in self.shard_frames
        }

    def damaged_info(self, folder: epath.Path) -> epath.Path | None:
        """One of TFDS's own small files in `folder` that is not as it was written."""
        for name, expected in self.info_checksums.items():
            path = folder / name
            if not path.exists() or checksums.checksum([path.read_bytes()]) != expected:
                return path
        return None

    def save(self, folder: epath.Path) -> None:
        files = {"shard_sizes": self.shard_sizes, "info_checksums": self.info_checksums}
        checksums.write_checked(folder / FILENAME, self._content() | files)

    @classmethod
    def load(cls, folder: epath.Path) -> Self:
        stored = checksums.read_object(path := folder / FILENAME)
        version = stored.get("format_version")
        if version == 1 and "checksum" not in stored:
            return cls._from_version_1(folder, stored)
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise UserError(f"{path}: not in a format that this version reads. Upgrade ssst-jax.")
        return cls._from_fields(checksums.verified(path, stored))

    def _content(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "dataset": self.dataset,
            **dataclasses.asdict(self.task),
            "shard_frames": self.shard_frames,
            "recordings": [entry.to_json() for entry in self.entries],
        }

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        preprocessing = Preprocessing.from_json(fields["preprocessing"])
        task = Task(tuple(fields["phases"]), fields["fps"], fields["order_known"], preprocessing)
        entries = [Entry(**entry) for entry in fields["recordings"]]
        files = fields["shard_frames"], fields["shard_sizes"], fields["info_checksums"]
        return cls(fields["dataset"], task, entries, *files)

    @classmethod
    def _from_version_1(cls, folder: epath.Path, stored: dict[str, Any]) -> Self:
        """Version 1 had shards of 4096 frames and no checksum, so TFDS's files must agree."""
        info = checksums.read_object(info_path := folder / "dataset_info.json")
        try:
            lengths = {s["name"]: [*map(int, s["shardLengths"])] for s in info["splits"]}
            added = {"dataset": info["name"], "shard_frames": dict.fromkeys(lengths, 4096)}
        except (KeyError, TypeError, ValueError) as error:
            raise Damaged(info_path) from error
        try:
            manifest = cls._from_fields(stored | added | {"shard_sizes": {}, "info_checksums": {}})
            ids = {phase for entry in manifest.entries for phase, _ in entry.runs}
            known = ids <= {UNLABELLED, *range(len(manifest.task.phases))}
            phase_words = " ".join(manifest.task.phases).encode().split()
            agree = known and manifest.shard_lengths == lengths
        except (KeyError, TypeError, ValueError) as error:
            raise Damaged(folder / FILENAME) from error
        if not agree:
            raise Damaged(folder / FILENAME, f"it or {info_path.name} is damaged")
        names = folder / "phase.labels.txt"
        if names.exists() and names.read_bytes().split() != phase_words:
            raise Damaged(folder / FILENAME, f"it or {names.name} is damaged")
        return manifest


def _shard_frames(lengths: Sequence[int]) -> int:
    """The smallest shard size that keeps a split with these recordings to `_MOST_SHARDS`."""
    for size in _SHARD_FRAMES:
        if sum(math.ceil(length / size) for length in lengths) <= _MOST_SHARDS:
            break
    return size
