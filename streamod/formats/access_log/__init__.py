"""Web servers' logs. Their lines become samples in `transforms.aggregate`."""
