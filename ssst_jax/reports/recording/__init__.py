"""The files that `ssst predict` writes for a recording."""
