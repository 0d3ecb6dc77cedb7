"""Warnings that point at the caller's line."""

import warnings
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack


def warn(message: str) -> None:
    inside = takewhile(lambda step: step[0].f_globals.get("__package__") == __package__, walk_stack(currentframe()))
    warnings.warn(f"streamod: {message}", stacklevel=1 + len(list(inside)))
