"""DCGAN's convolutions: XLA's own on accelerators, and matrix products on a CPU."""
