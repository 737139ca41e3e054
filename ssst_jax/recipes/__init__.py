"""One package per recipe, behind one protocol."""
