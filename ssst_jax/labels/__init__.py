"""Annotations, phases, and one reader per label format."""
