"""Counters into rates."""
