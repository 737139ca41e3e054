"""What each recipe trains, and on what."""
