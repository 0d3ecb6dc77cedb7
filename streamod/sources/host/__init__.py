"""This machine's own metrics."""
