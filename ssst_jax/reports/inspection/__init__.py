"""What `ssst inspect` finds, and how it prints that."""
