"""Made-up operations for the demo and the tests."""
