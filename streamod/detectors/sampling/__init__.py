"""What the detectors share that learn from a random sample of each series."""
