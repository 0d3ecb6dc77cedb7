"""A new metric from others."""
