"""Screens samples for future timestamps, resends and disorder before any stage sees them."""
