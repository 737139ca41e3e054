"""Decodes only the frames that samples depend on, on several cores.

`headers` reads how frames depend on each other, `planning` chooses the packets to decode, and
`decoding` checks the decoder's output against that plan. Whatever does not fit raises
`NeedsFullDecode`, so no frame from here differs from a full decode's.
"""

from ssst_jax.video.skipping.decoding import MOST_DECODERS, decode
from ssst_jax.video.skipping.headers import NeedsFullDecode
from ssst_jax.video.skipping.planning import plan

__all__ = ["MOST_DECODERS", "NeedsFullDecode", "decode", "plan"]
