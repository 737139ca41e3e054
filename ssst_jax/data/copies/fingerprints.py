"""Recognises recordings by what they show, through re-encoding, scaling and trimming.

A fingerprint is `<digest>:<version>:<stride>:<hashes>:<colours>`, the last two in base 64. It holds
only mean colours and the signs of coarse changes between frames, so it gives no picture back.
"""

import base64
import contextlib
import functools
import gzip
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from etils import epath

from ssst_jax.data.copies import changes
from ssst_jax.data.copies.hashes import Hashes
from ssst_jax.data.copies.matching import Index
from ssst_jax.data.operation import Operation
from ssst_jax.runtime.files import replacing
from ssst_jax.runtime.progress import progress

_HASHES = 400  # In a fingerprint, or more where they would lie over `_WIDEST_STRIDE` apart.
_WIDEST_STRIDE = 8


def of(operation: Operation) -> str:
    """ASCII text by which `seen` knows the operation: about 6 kB for 40 minutes at 1 fps."""
    hashes = _hashes(_changes(operation))
    arrays = hashes.values, hashes.colours
    encoded = ":".join(base64.b64encode(array.tobytes()).decode() for array in arrays)
    return f"{operation.digest}:{changes.VERSION}:{hashes.stride}:{encoded}"


def seen(operations: Sequence[Operation], known: Iterable[str]) -> list[Operation]:
    """The operations that share footage with a known one, which was sampled at the same rate.

    `known` holds fingerprints or bare digests. A digest tells only an exact copy.
    """
    fields = [fingerprint.split(":") for fingerprint in known]
    digests = {digest for digest, *_ in fields}
    found = {operation for operation in operations if operation.digest in digests}
    if hashes := [_decoded(*f[2:]) for f in fields if f[1:2] == [str(changes.VERSION)]]:
        index = Index(hashes)
        others = [operation for operation in operations if operation not in found]
        found |= {op for op in _counted(others) if index.copied_by(_changes(op))}
    return [operation for operation in operations if operation in found]


def copies(operations: Sequence[Operation]) -> list[tuple[Operation, Operation]]:
    """Pairs that share footage: enough of them to link each operation with all its copies."""
    firsts: dict[str, Operation] = {}
    pairs = [
        (firsts.setdefault(operation.digest, operation), operation) for operation in operations
    ]
    distinct = list(firsts.values())
    described = [_changes(operation) for operation in _counted(distinct)]
    index = Index([_hashes(each) for each in described])
    for number, operation in enumerate(distinct):
        pairs += [(operation, distinct[n]) for n in index.copied_by(described[number], but=number)]
    return [(first, second) for first, second in pairs if first is not second]


def _hashes(described: np.ndarray) -> Hashes:
    stride = min(_WIDEST_STRIDE, max(1, math.ceil(len(described) / _HASHES)))
    return Hashes.of(described, stride)


def _decoded(stride: str, values: str, colours: str) -> Hashes:
    return Hashes(
        np.frombuffer(base64.b64decode(values), "<u8"),
        np.frombuffer(base64.b64decode(colours), np.uint8).reshape(-1, 3),
        int(stride),
    )


def _counted(operations: Sequence[Operation]) -> Iterator[Operation]:
    return iter(progress("fingerprints", "video", iterable=operations, delay=2))


def _changes(operation: Operation) -> np.ndarray:
    if operation.features:
        return _of_features(operation.features)
    return _cached(
        operation.jpegs, operation.digest, len(operation.labels), operation.feature_cache
    )


@functools.lru_cache(1024)
def _of_features(features: Callable[[], np.ndarray]) -> np.ndarray:
    return changes.describe_features(features())


@functools.lru_cache(1024)  # Every stage of every fold asks, and the folder may be read-only.
def _cached(
    jpegs: Callable[[], Iterable[bytes]], digest: str, samples: int, folder: str | None
) -> np.ndarray:
    """`changes.describe`, kept in `folder`. A damaged entry fails gzip's checksum."""
    if folder is None:
        return changes.describe(jpegs())
    path = epath.Path(folder) / f"changes_v{changes.VERSION}" / f"{digest}.gz"
    with contextlib.suppress(OSError, EOFError, ValueError, zlib.error):
        return np.frombuffer(gzip.decompress(path.read_bytes()), changes.SAMPLE).reshape(samples)
    described = changes.describe(jpegs())
    with contextlib.suppress(OSError), replacing(path) as unfinished:
        unfinished.write_bytes(gzip.compress(described.tobytes(), compresslevel=0))
    return described
