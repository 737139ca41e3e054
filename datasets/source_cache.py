"""Remembers what decoding each recording gave, by the content of its files."""

import base64
import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Callable

import xxhash
from etils import epath

from ssst_jax.data.builds.checksums import Damaged, read_checked, write_checked
from ssst_jax.data.builds.data_dir import SOURCE_CACHE
from ssst_jax.data.builds.frame_files import FORMAT_VERSION, Frames
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.runtime.errors import UserError
from ssst_jax.video.clock import Clock
from ssst_jax.video.preprocess import Preprocessing

type OnRead = Callable[[int], object]  # Is told the size of what is read.


@dataclasses.dataclass(frozen=True)
class Decoded:
    """What decoding a recording showed."""

    frames: Frames
    clock: Clock


class SourceCache:
    """Small JSON files, in a folder for each list of file sizes.

    Some give a content hash for the files' stamps, so that untouched files are not read again.
    The rest give a `Decoded` for a content hash and the settings. A damaged one counts as absent.
    """

    def __init__(
        self,
        root: epath.PathLike,
        fps: float,
        label_fps: float | None,
        preprocessing: Preprocessing,
        keeps_hashes: bool = True,
    ) -> None:
        self._root, self._label_fps = epath.Path(root), label_fps and float(label_fps)
        self._keeps_hashes = keeps_hashes
        self._settings = FORMAT_VERSION, float(fps), dataclasses.asdict(preprocessing)
        self._hashes: dict[str, str] = {}

    def find(self, recording: Recording, on_read: OnRead) -> Decoded | None:
        """Hashes the recording's files only if they have been touched, and have known sizes."""
        if not self._folder(recording).exists():
            return None
        try:
            fields = read_checked(self._decoded_path(recording, on_read))
        except Damaged:
            return None
        frames = Frames(fields["samples"], fields["digest"], tuple(fields["checksums"]))
        return Decoded(frames, Clock.from_bytes(base64.b64decode(fields["clock"])))

    def add(self, recording: Recording, decoded: Decoded, on_read: OnRead) -> None:
        path = self._decoded_path(recording, on_read)
        _check_unchanged(recording)
        clock = base64.b64encode(decoded.clock.to_bytes()).decode()
        write_checked(path, {**dataclasses.asdict(decoded.frames), "clock": clock})

    def files(self, recording: Recording) -> list[epath.Path]:
        """Those that let `find` know a recording which it has found."""
        paths = self._hash_path(recording), self._decoded_path(recording, lambda size: None)
        return [path for path in paths if path.exists()]

    def _hash_path(self, recording: Recording) -> epath.Path:
        return self._folder(recording) / f"hash_{stamps(recording)}.json"

    def _folder(self, recording: Recording) -> epath.Path:
        return self._root / SOURCE_CACHE / _key([file.size for file in recording.media])

    def _decoded_path(self, recording: Recording, on_read: OnRead) -> epath.Path:
        rate = float(recording.image_fps) if recording.image_fps else self._label_fps
        clock = (numbers := recording.frame_numbers) and (numbers, rate)
        key = _key([self._content_hash(recording, on_read), self._settings, clock])
        return self._folder(recording) / f"decoded_{key}.json"

    def _content_hash(self, recording: Recording, on_read: OnRead) -> str:
        key = stamps(recording)
        if key not in self._hashes:
            path = self._hash_path(recording)
            try:
                self._hashes[key] = read_checked(path)["hash"]
            except Damaged:
                settled = all(file.is_settled() for file in recording.media)
                self._hashes[key] = _hash(recording, on_read)
                if settled and self._keeps_hashes:
                    with contextlib.suppress(OSError):  # The data folder may be read-only.
                        write_checked(path, {"hash": self._hashes[key]})
        return self._hashes[key]


def stamps(recording: Recording) -> str:
    """Equal for recordings whose files are the very same, and untouched."""
    return _key([(file.size, file.stamp) for file in recording.media])


def _hash(recording: Recording, on_read: OnRead) -> str:
    """Of every byte. XXH3 is ten times as fast as SHA-256, and nobody forges a video."""
    digest = xxhash.xxh3_128()
    for file in recording.media:
        with file.open() as stream:
            while chunk := stream.read(1 << 20):
                digest.update(chunk)
                on_read(len(chunk))
    _check_unchanged(recording)
    return digest.hexdigest()


def _check_unchanged(recording: Recording) -> None:
    for file in recording.media:
        if file.has_changed():
            raise UserError(f"{file} changed while it was read. Try again once it is complete.")


def _key(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
