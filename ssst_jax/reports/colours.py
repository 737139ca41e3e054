"""The phases' colours, the same in every figure, page and video."""

from ssst_jax.labels.phases import M2CAI16, Phases

# Okabe and Ito's colour-blind-safe eight (grey for their black), then some of Paul Tol's muted set.
_PALETTE = (
    *("#999999", "#E69F00", "#56B4E9", "#009E73", "#F0E442", "#0072B2", "#D55E00", "#CC79A7"),
    *("#332288", "#882255", "#999933", "#44AA99", "#117733", "#DDCC77", "#AA4499", "#000000"),
)
UNFAMILIAR, ERROR = "#3b2f2f", "#C1121F"


def phase_colours(phases: Phases) -> list[str]:
    """A colour per phase. The public data sets' phases have the same ones in every report."""
    order = M2CAI16 if set(phases) <= set(M2CAI16) else phases
    return [_PALETTE[order.index(phase) % len(_PALETTE)] for phase in phases]
