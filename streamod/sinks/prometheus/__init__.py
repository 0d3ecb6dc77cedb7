"""Metrics for Prometheus to scrape."""
