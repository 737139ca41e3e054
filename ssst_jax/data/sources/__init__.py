"""A user's folder or archive: its files, its recordings and their labels."""
