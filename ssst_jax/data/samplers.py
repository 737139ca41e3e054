"""Chooses which samples make up each stage's batches. Draws indices, and loads nothing."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from ssst_jax.data.corpus import Corpus
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.errors import UserError

# (generator, batch size) -> indices into the corpus [B, ...], and any targets [B, ...].
type Sampler = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray | None]]

_LATE_STARTS = 0.2  # The share of spliced operations that begin midway.
_WARP = 0.3  # The standard deviation of the log of a window's speed.


@dataclasses.dataclass(frozen=True)
class Window:
    """The frames that a prediction reads: close together near the present, sparse long ago."""

    length: int
    samples: float  # How far back to look. Further, if that holds fewer than `length` samples.
    power: float = 2  # Lags grow as this power of their place in the window.

    @property
    def lags(self) -> np.ndarray:
        """How many samples back each frame lies, oldest first: [length]."""
        spread = np.round(self.samples * np.linspace(0, 1, self.length) ** self.power).astype(int)
        return np.maximum(spread, np.arange(self.length))[::-1]

    @property
    def reach(self) -> int:
        return int(self.lags[0])

    def indices(self, last: np.ndarray, earliest: np.ndarray) -> np.ndarray:
        """[B] -> [B, length], oldest first. The first frame stands in for time before it."""
        return (last[:, None] - self.lags).clip(earliest.reshape(-1, 1))


def frame_sampler(corpus: Corpus) -> Sampler:
    """Single frames."""
    draw = weighted(_video_weights(corpus, np.ones(len(corpus), bool)))
    return lambda rng, size: (draw(rng, size), None)


def pair_sampler(corpus: Corpus) -> Sampler:
    """Two frames of one video, half of the time in order.

    Distances are log-uniform, from one sample to the whole video.
    """
    draw = _orderable_videos(corpus)

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        videos = draw(rng, size)
        lengths = corpus.lengths[videos]
        distances = (lengths ** rng.random(size)).astype(int).clip(1, lengths - 1)
        earlier = corpus.starts[videos] + rng.integers(lengths - distances)
        pairs = np.stack([earlier, earlier + distances], axis=1)
        in_order = rng.random(size) < 0.5
        return np.where(in_order[:, None], pairs, pairs[:, ::-1]), in_order.astype(np.float32)

    return sample


def list_sampler(corpus: Corpus, length: int) -> Sampler:
    """`length` frames from anywhere in one video, in time order."""
    draw = _orderable_videos(corpus)

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, None]:
        videos = draw(rng, size)[:, None]
        times = np.sort(rng.integers(corpus.lengths[videos], size=(size, length)))
        return corpus.starts[videos] + times, None

    return sample


def splice_sampler(corpus: Corpus, length: int, splicing: float) -> Sampler:
    """Whole operations, warped to `length` samples. Each follows one operation's order of phases.

    With the chance `splicing`, a segment comes from any operation's segment of the same phase.
    """
    segments = np.array(
        [
            (phase, owner, start + begin, end - begin)
            for owner, start in enumerate(corpus.starts)
            for begin, end, phase in runs(corpus.operations[owner].labels)
            if phase != UNLABELLED
        ]
    )
    phases, owners, begins, lengths = segments.T
    orders = [np.flatnonzero(owners == owner) for owner in np.unique(owners)]
    by_phase, counts = np.argsort(phases, kind="stable"), np.bincount(phases)
    firsts = np.cumsum(counts) - counts

    def one(rng: np.random.Generator) -> np.ndarray:
        own = orders[rng.integers(len(orders))]
        others = by_phase[firsts[phases[own]] + rng.integers(counts[phases[own]])]
        chosen = np.where(rng.random(len(own)) < splicing, others, own)
        # The power gives short phases more samples than their share of the time.
        edges = np.cumsum([0, *(lengths[chosen] ** 0.7 * rng.lognormal(0, 0.5, len(own)))])
        first = rng.uniform(0, 0.7) if rng.random() < _LATE_STARTS else 0
        times = first + (1 - first) * (np.arange(length) + rng.random(length)) / length
        places = np.interp(times * edges[-1], edges, np.arange(len(edges))).clip(
            max=len(own) - 1e-9
        )
        segment = chosen[places.astype(int)]
        return begins[segment] + (places % 1 * lengths[segment]).astype(int)

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        indices = np.stack([one(rng) for _ in range(size)])
        return indices, corpus.labels[indices].astype(np.int32)

    return sample


def warped_sampler(corpus: Corpus, length: int, stride: int) -> Sampler:
    """Windows of `length` samples, about `stride` apart, around a labelled frame.

    Past a video's end they have no labels. None begins before its video does.
    """
    draw = weighted(_video_weights(corpus, corpus.labels != UNLABELLED))

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        middles, gaps = draw(rng, size)[:, None], stride * rng.lognormal(0, _WARP, (size, 1))
        starts, lengths = (each[corpus.owners[middles]] for each in (corpus.starts, corpus.lengths))
        first = (middles - starts - gaps * rng.uniform(0, length, (size, 1))).clip(0)
        times = (first + gaps * (np.arange(length) + rng.random((size, length)) / 2)).astype(int)
        indices = starts + np.minimum(times, lengths - 1)
        labels = np.where(times < lengths, corpus.labels[indices], UNLABELLED)
        return indices, labels.astype(np.int32)

    return sample


def labelled_weights(corpus: Corpus) -> np.ndarray:
    """Weights [N] on the labelled frames. A phase's share goes as the root of its time."""
    labelled = corpus.labels != UNLABELLED
    weights = _video_weights(corpus, labelled)
    shares = np.bincount(corpus.labels[labelled], weights[labelled])
    weights[labelled] /= np.sqrt(shares[corpus.labels[labelled]])
    return weights


def labelled_sampler(corpus: Corpus) -> Sampler:
    """Labelled frames, by those weights."""
    draw = weighted(labelled_weights(corpus))
    return lambda rng, size: (indices := draw(rng, size), corpus.labels[indices].astype(np.int32))


def window_sampler(corpus: Corpus, window: Window) -> Sampler:
    """Windows that end on the frames that `labelled_sampler` draws."""
    draw = labelled_sampler(corpus)

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray | None]:
        last, targets = draw(rng, size)
        return window.indices(last, corpus.starts[corpus.owners[last]]), targets

    return sample


def side_by_side(samplers: Sequence[Sampler]) -> Sampler:
    """A batch from each of F samplers, as [B, F, ...]."""

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        indices, targets = zip(*(sampler(rng, size) for sampler in samplers), strict=True)
        return np.stack(indices, axis=1), np.stack(targets, axis=1)

    return sample


def _orderable_videos(corpus: Corpus) -> Callable[[np.random.Generator, int], np.ndarray]:
    usable = corpus.lengths[corpus.owners] > 1
    if not usable.any():
        raise UserError("No training recording has two samples to order. Raise --fps.")
    draw = weighted(_video_weights(corpus, usable))
    return lambda rng, size: corpus.owners[draw(rng, size)]


def _video_weights(corpus: Corpus, usable: np.ndarray) -> np.ndarray:
    """Weights [N] by which no operation counts for more than one of median length."""
    counts = np.bincount(corpus.owners, usable)
    return usable / np.maximum(counts, np.median(counts[counts > 0]))[corpus.owners]


def weighted(weights: np.ndarray) -> Callable[[np.random.Generator, int], np.ndarray]:
    """Draws indices with replacement."""
    totals = np.cumsum(weights)  # Once: `Generator.choice` would redo it at every step.
    return lambda rng, size: np.searchsorted(totals, rng.random(size) * totals[-1], side="right")
