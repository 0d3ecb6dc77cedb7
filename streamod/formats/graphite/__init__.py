"""Graphite's plaintext protocol."""
