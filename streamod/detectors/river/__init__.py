"""Any detector of `river.anomaly`."""
