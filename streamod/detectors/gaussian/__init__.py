"""The density of a drifting Gaussian."""
