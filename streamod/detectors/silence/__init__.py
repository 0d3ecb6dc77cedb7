"""Series that stop reporting."""
