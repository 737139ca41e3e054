"""Recordings that are given as features, with no video: an `.npz` file for each."""
