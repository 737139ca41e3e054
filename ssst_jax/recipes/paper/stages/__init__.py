"""The paper's three stages, each a pure init and step."""
