"""Turns round a file that runs newest first."""

from collections.abc import Iterator

import numpy as np

from streamod.core.batch import Samples, is_among

_TELLING_STEPS = 1000
_MOST_HELD_ROWS = 2_000_000
_MOST_HELD_BATCHES = 32  # bad lines make no rows, but their text is held too


def oldest_first(batches: Iterator[Samples]) -> Iterator[Samples]:
    """Judges by the first rows. Only a file that must be reversed is held in memory."""
    held: list[Samples] = []
    rising = falling = 0
    try:
        for samples in batches:
            held.append(samples)
            rising, falling = time_steps(held)
            is_full = len(held) >= _MOST_HELD_BATCHES or sum(len(each.times) for each in held) > _MOST_HELD_ROWS
            if rising + falling >= _TELLING_STEPS or is_full:
                break
        if falling > 2 * rising:  # rows in no order are left as they are
            held.extend(batches)
    finally:  # what was read before a file turned out to be cut short still counts
        while held:
            yield held.pop().reversed() if falling > 2 * rising else held.pop(0)
    yield from batches


def time_steps(batches: list[Samples]) -> tuple[int, int]:
    """How often a series' time rises from one of its rows to the next, and how often it falls."""
    times = np.concatenate([samples.times for samples in batches])
    prints = np.concatenate([samples.row_prints for samples in batches])
    surveyed = np.flatnonzero(is_among(prints, np.unique(prints[:_TELLING_STEPS])) & np.isfinite(times))
    order = surveyed[np.argsort(prints[surveyed], kind="stable")]
    steps = np.diff(times[order])[np.diff(prints[order]) == 0]
    return int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
