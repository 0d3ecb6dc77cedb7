"""Distance from a running mean."""
