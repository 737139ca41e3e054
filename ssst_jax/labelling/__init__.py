"""The server behind `ssst label`, and the work that goes on behind it."""
