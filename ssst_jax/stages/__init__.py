"""Each recipe's three stages, each a pure init and step."""
