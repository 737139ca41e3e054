import numpy as np
import pytest

from ssst_jax.temporal.calibration import Calibration

POSSIBLE = np.array([True, True, True, False])


def overconfident(seed):
    """Probabilities that are the true ones cubed, and labels that are drawn from the true ones."""
    rng = np.random.default_rng(seed)
    honest = np.pad(rng.dirichlet([0.4] * 3, 3000), ((0, 0), (0, 1)))
    labels = (honest.cumsum(axis=1) < rng.random((3000, 1))).sum(axis=1)
    return honest**3 / (honest**3).sum(axis=1, keepdims=True), labels


def test_calibration_mends_confidence_and_keeps_the_likeliest_phase():
    (seen, labels), (new, truth) = overconfident(0), overconfident(1)
    labels[:500] = -1
    calibrated = Calibration.fit([seen], [labels], POSSIBLE)(new, POSSIBLE)
    accuracy = np.mean(new.argmax(axis=1) == truth)
    assert new.max(axis=1).mean() > accuracy + 0.1
    assert calibrated.max(axis=1).mean() == pytest.approx(accuracy, abs=0.025)
    assert (calibrated.argmax(axis=1) == new.argmax(axis=1)).all()
    assert not calibrated[:, 3].any()
