"""Decoding, sampling and cropping, for files and live input."""
