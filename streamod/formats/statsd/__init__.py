"""StatsD. Its events become samples in `transforms.aggregate`."""
