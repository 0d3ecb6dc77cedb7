"""Samples that are asked for: PromQL queries and scrapes."""
