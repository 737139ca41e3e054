"""Limits that several layers enforce."""

MAX_HOURS = 48  # Of one recording.
