"""Statistics of windows of time."""
