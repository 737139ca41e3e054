import numpy as np
import pytest

from ssst_jax.scores.bootstrap import paired_interval


def test_intervals_are_paired_by_video():
    videos = np.random.default_rng(0).uniform(20, 80, (2, 30, 4))
    videos[:, :10, 0] = np.nan
    assert paired_interval(videos + 3, videos) == pytest.approx([3, 3, 3])
    gains = np.random.default_rng(1).normal(5, 10, (1, 400))
    gain, low, high = paired_interval(gains, np.zeros_like(gains))
    assert gain == pytest.approx(gains.mean())
    assert high - low == pytest.approx(2 * 1.96 * gains.std() / 20, rel=0.05)
    assert np.isnan(paired_interval(gains[:, :1], gains[:, :1])[1])


def test_a_groups_videos_are_drawn_together():
    gains = np.random.default_rng(2).normal(5, 10, (1, 8))
    alone = paired_interval(gains, 0 * gains)
    assert paired_interval(gains, 0 * gains, range(8)) == alone
    repeated = np.tile(gains, 5)
    assert paired_interval(repeated, 0 * repeated, [*range(8)] * 5) == pytest.approx(alone)
    assert paired_interval(repeated, 0 * repeated)[1] > alone[1] + 1
    assert np.isnan(paired_interval(gains, 0 * gains, [3] * 8)[1])


@pytest.mark.parametrize("videos", [3, 5])
def test_intervals_over_few_videos_cover_the_truth(videos):
    samples = np.random.default_rng(videos).normal(2, 5, (300, 1, videos))
    intervals = np.array([paired_interval(gains, 0 * gains) for gains in samples])
    assert 0.91 < np.mean((intervals[:, 1] < 2) & (intervals[:, 2] > 2)) < 0.98
