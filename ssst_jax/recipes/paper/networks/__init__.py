"""The paper's Flax modules. Its frame encoder is in `encoders.gan`."""
