"""Delimited text, and the reports and exports that are written in it."""
