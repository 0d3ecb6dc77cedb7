"""Log lines that a regular expression takes apart."""
