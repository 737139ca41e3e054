"""Networks from frames to features, behind one protocol, and the store of what they give."""
