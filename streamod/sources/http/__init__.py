"""Samples that are posted over HTTP."""
