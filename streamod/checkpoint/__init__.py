"""Checkpoints: what they hold, how they are written, and what a changed config can keep of them."""
