"""The same models and recipes in PyTorch. None of these imports JAX."""
