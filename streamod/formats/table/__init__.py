"""What the formats with fields share: cells, times, numbers, and the role of each field."""
