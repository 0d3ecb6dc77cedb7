"""Numbers the series that a detector has scored, and groups rows by series."""

from collections.abc import Iterable

import numpy as np

from streamod.core.arrays import Floats, Ids, Indices, State
from streamod.core.report import Scored
from streamod.core.series import Series, Slots
from streamod.evaluation.result import DAY


class SeriesIndex:
    """Gives each series a permanent number, since a detector reuses its slots."""

    def __init__(self) -> None:
        self.numbers = Slots()
        self._by_slot = State(number=np.int32)  # plus 1, or 0 for a slot that is new
        self._first, self._last = np.empty(0), np.empty(0)

    def series(self) -> list[Series]:
        """In the order of their numbers."""
        return list(map(Series.from_key, self.numbers.keys))

    def enter(self, scored: Scored) -> Ids:
        """The number of each row's series."""
        self._by_slot.reserve(len(scored.keys))
        numbers: Ids = self._by_slot["number"].take(scored.slots) - 1
        if numbers.min() < 0:
            new = np.unique(scored.slots[numbers < 0])
            self._by_slot["number"][new] = self.numbers.add_all([scored.keys[slot] for slot in new.tolist()]) + 1
            numbers = self._by_slot["number"].take(scored.slots) - 1
            unseen = np.full(len(self.numbers) - len(self._first), np.inf)
            self._first, self._last = np.append(self._first, unseen), np.append(self._last, -unseen)
        np.minimum.at(self._first, numbers, scored.times)
        np.maximum.at(self._last, numbers, scored.times)
        return numbers

    def release(self, slots: Ids) -> None:
        self._by_slot.clear(slots[slots < len(self._by_slot["number"])])

    def spans(self) -> Floats:
        """The first and last time of each series."""
        return np.column_stack([self._first, self._last])


def days_covered(spans: Iterable[Floats]) -> float:
    """The time that lies within any of the spans.

    >>> days_covered([np.array([[0, 2], [1, 3], [10, 11]]) * DAY])
    4.0
    """
    joined = np.concatenate([np.empty((0, 2)), *spans])
    first, last = joined[np.argsort(joined[:, 0])].T
    reached = np.maximum.accumulate(np.append(-np.inf, last))
    return float((reached[1:] - np.maximum(first, reached[:-1])).sum() / DAY)


def group_rows(numbers: Ids, count: int) -> tuple[Indices, Indices]:
    """An order that puts each series' rows together as they came, and where each but the first begins in it."""
    return np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers, minlength=count))[:-1]
