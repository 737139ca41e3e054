"""The paper's recipe: a GAN, an LSTM that orders two frames, and a softmax."""
