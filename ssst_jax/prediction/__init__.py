"""A trained model in use: the recognizer, streams and timelines."""
