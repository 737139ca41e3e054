"""Limits that several layers enforce."""

FRAME_RATES = 0.001, 1000  # Per second, of the frame numbers in labels and images' names.
MAX_HOURS = 48  # Of one recording.
