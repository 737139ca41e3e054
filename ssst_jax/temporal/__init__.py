"""What recipes share over time: the hidden Markov model, and decoding in chunks."""
