"""The exact quantities and constants in which the theorems are stated."""
