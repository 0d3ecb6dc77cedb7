"""Screens samples for wrong dates, resends and disorder before any stage sees them."""
