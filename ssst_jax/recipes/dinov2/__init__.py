"""The `dinov2` recipe: a pre-trained encoder, a ranker, and LDA under two GRUs and an HMM."""
