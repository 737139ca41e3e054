"""Recognises a recording by what it shows."""
