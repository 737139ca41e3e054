"""The workflow prior's forward pass, in NumPy."""

import numpy as np

from ssst_jax.temporal.prior import Prior

_OFFSET_LIFETIME, _FREEDOM = 4, 10


def filtered(prior: Prior, emissions: np.ndarray, effective_samples: float = 16) -> np.ndarray:
    """[T, E] -> each phase's probability so far, [T, K]."""
    tempering, size = min(1, effective_samples / prior.typical), emissions.shape[1]
    carried = np.array([[np.exp(-1 / (_OFFSET_LIFETIME * prior.typical))], [0]])
    staying = np.diag(prior.transitions)
    entering = prior.transitions - np.diag(staying)
    belief, offset, variance = prior.start, np.zeros_like(prior.centres), prior.drift
    beliefs = []
    for emission in emissions:  # The first axis has a segment that goes on, and one that begins.
        offsets = carried[..., None] * offset
        variances = carried**2 * variance + (1 - carried**2) * prior.drift
        errors = emission - prior.centres - offsets
        distances = (errors**2).sum(axis=-1) / (1 + variances)
        costs = (_FREEDOM + size) * np.log1p(distances / _FREEDOM) + size * np.log1p(variances)
        joint = np.stack([belief * staying, belief @ entering]) * np.exp(-tempering * costs / 2)
        beliefs.append(belief := joint.sum(axis=0) / joint.sum())
        shares = joint / (joint.sum(axis=0) + 1e-300)
        gains = variances / (variances + (_FREEDOM + distances) / (_FREEDOM + size) / tempering)
        offset = (shares[..., None] * (offsets + gains[..., None] * errors)).sum(axis=0)
        variance = (shares * variances * (1 - gains)).sum(axis=0)
    return np.array(beliefs)
