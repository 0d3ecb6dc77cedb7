"""Files, read to their end."""
