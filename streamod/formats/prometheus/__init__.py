"""Prometheus' text format, remote write and query replies."""
