"""Turns incidents into problems: those that belong together, once they are worth attention."""
