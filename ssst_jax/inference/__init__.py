"""From prepared frames to probabilities, for whole recordings and live ones alike."""
