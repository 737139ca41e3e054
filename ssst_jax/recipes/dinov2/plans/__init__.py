"""What each stage starts from, fits in closed form, and trains on."""
