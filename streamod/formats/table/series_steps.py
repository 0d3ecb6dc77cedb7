"""Relates each row of a table to the row before it in its own series."""

import numpy as np

from streamod.core.arrays import Fingerprints, Floats, Indices
from streamod.formats.table.series_steps_kernel import swap_previous


class LastSeen:
    """The last value of about so many series, in fixed memory. Further series are not followed."""

    def __init__(self, series: int, probes: int = 8) -> None:
        self._probes = probes
        size = 1 << (2 * series).bit_length()
        self._keys, self._values = np.zeros(size, np.uint64), np.zeros(size)

    def swap(self, keys: Fingerprints, values: Floats) -> Floats:
        """What each row's series held before it, or NaN."""
        previous = np.empty(len(keys))
        keys, values = np.require(keys, np.uint64, ("C", "W")), np.require(values, np.float64, ("C", "W"))
        swap_previous(keys, values, self._keys, self._values, self._probes, previous)
        return previous


def previous_rows(keys: Fingerprints) -> Indices:
    """The last row before each with the same key, or -1.

    >>> previous_rows(np.array([7, 0, 7, 7, 0], np.uint64)).tolist()
    [-1, -1, 0, 2, 1]
    """
    previous = LastSeen(len(keys), len(keys)).swap(keys, np.arange(len(keys), dtype=np.float64))
    return np.where(np.isnan(previous), -1, previous).astype(np.int64)
