"""Alerts and scores, written to files and standard output."""
