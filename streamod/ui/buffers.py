"""A fixed block of memory, shared out among the metrics that have a chart."""

from typing import Any

import numpy as np

from streamod.core.arrays import Floats, Ids, Records, State
from streamod.core.scores import VERDICT
from streamod.ui.history_kernel import HEAD, MERGED, POINT, TIERS, record

LARGEST_RING = 1024
_MOVED_AT_ONCE = 50_000  # points


class ChartBuffers:
    """Each buffer holds one metric's latest samples, and the earlier ones in ever coarser tiers of rings.

    When the buffers no longer fit, all their rings are halved, down to the smallest that can still be merged.
    """

    def __init__(self, budget: int) -> None:
        self._rings = np.zeros(budget // POINT.itemsize, POINT)  # takes memory only where it is written
        self._size = LARGEST_RING
        self._state = State(heads=HEAD)
        self._made = 0
        self._free = np.zeros(0, np.int32)
        table = np.zeros((0, 1))
        self.record(table.astype(np.int32), np.zeros(0), table, table, np.zeros(0, VERDICT))  # compiles now

    @property
    def heads(self) -> Records:
        return self._state["heads"]

    def allocate(self, count: int) -> Ids:
        reused, self._free = self._free[:count], self._free[count:]
        made = self._made + count - len(reused)
        self._state.reserve(made)
        while self._room < made and self._size > MERGED:
            self._halve()
        new, self._made = np.arange(self._made, made, dtype=np.int32), made
        return np.concatenate([reused, new])

    def release(self, buffers: Ids) -> None:
        self._state.clear(buffers)
        self._free = np.sort(np.concatenate([self._free, buffers]))  # the first are those that have rings

    def record(self, buffers: Ids, times: Floats, values: Floats, usual: Floats, verdicts: Records) -> None:
        columns = (np.require(each, requirements=("C", "W")) for each in (buffers, times, values, usual, verdicts))
        arguments: list[Any] = [*columns, self.heads, self._rings, self._size]
        record(*arguments)

    def has_points(self, buffer: int) -> bool:
        return buffer < self._room

    def latest(self, buffer: int, most: int) -> Records:
        count = int(self.heads["count"][buffer]) if self.has_points(buffer) else 0
        return self._read(buffer, 0, max(count - min(most, self._size), 0), count)

    def points(self, buffer: int) -> Records:
        """Returns the points in order of time, taking each sample from the finest tier that still has it."""
        parts, count = [], int(self.heads["count"][buffer]) if self.has_points(buffer) else 0
        end = count
        for tier in range(TIERS):
            start = max(count - self._size, 0)
            start += -start % MERGED if tier < TIERS - 1 else 0
            parts.append(self._read(buffer, tier, start, end))
            count, end = count // MERGED, start // MERGED
        points: Records = np.concatenate(parts[::-1])
        return points[np.argsort(points["time"], kind="stable")]

    @property
    def _room(self) -> int:
        return len(self._rings) // (TIERS * self._size)

    def _read(self, buffer: int, tier: int, start: int, end: int) -> Records:
        return self._rings[(buffer * TIERS + tier) * self._size + np.arange(start, end) % self._size]

    def _halve(self) -> None:
        """Keeps the newer half of each ring. It works in place, a piece at a time, so as to stay within the budget."""
        size, half = self._size, self._size // 2
        counts = (self.heads["count"][: min(self._made, self._room), None] // MERGED ** np.arange(TIERS)).ravel()
        rings = self._rings.view(f"V{POINT.itemsize}")  # whole points move faster than their fields
        for first in range(0, len(counts), _MOVED_AT_ONCE // half):
            newest = counts[first : first + _MOVED_AT_ONCE // half, None] - 1
            kept = newest - (newest - np.arange(half)) % half
            moved = rings[(first + np.arange(len(newest)))[:, None] * size + kept % size]
            rings[first * half : first * half + moved.size] = moved.ravel()
        self._size = half
