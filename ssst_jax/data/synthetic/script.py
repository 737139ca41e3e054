"""What happens when, in a made-up operation: m2cai16's phase order and proportions."""

import numpy as np

# Published statistics of m2cai16's 27 training operations.
MEAN_SECONDS = np.array([182, 102, 632, 282, 624, 68, 316, 296])
_TRANSITIONS: dict[int, dict[int | None, int]] = {
    0: {1: 27},
    1: {2: 27},
    2: {3: 27},
    3: {4: 27},
    4: {5: 20, 6: 7},
    5: {6: 17, 7: 10},
    6: {5: 7, 7: 17},
    7: {6: 12, None: 15},
}
_PACKAGING, _CLEANING, _RETRACTION = 5, 6, 7


def phase_order(rng: np.random.Generator) -> list[int]:
    """A walk through the transitions. Cleaning may repeat, come early, or be left out."""
    order = [0]
    while not (order[-1] == _CLEANING and _RETRACTION in order):
        options = _TRANSITIONS[order[-1]]
        if order[-1] == _CLEANING:  # The gallbladder is bagged once, before it is taken out.
            options = {_RETRACTION if _PACKAGING in order else _PACKAGING: 1}
        weights = np.array(list(options.values()))
        following = list(options)[rng.choice(len(options), p=weights / weights.sum())]
        if following is None:
            break
        order.append(following)
    return order


def phase_per_frame(rng: np.random.Generator, mean_frames: float) -> np.ndarray:
    """An operation's phase ids [T]. Its length, and each phase's, vary around the mean."""
    order = np.array(phase_order(rng))
    shares = (MEAN_SECONDS / MEAN_SECONDS.sum())[order] / np.bincount(order)[order]
    pace = rng.uniform(0.75, 1.25) * rng.uniform(0.7, 1.3, len(order))
    return np.repeat(order, np.ceil(mean_frames * shares * pace).astype(int))
