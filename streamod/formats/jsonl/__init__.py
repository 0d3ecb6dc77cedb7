"""JSON lines, lists and batches."""
