"""Samples as columns: first as a format reads them, then as the engine passes them on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Fingerprints, Flags, Floats, Ids, Indices
from streamod.core.series import Series

# The value of a stale marker. It is finite so that it keeps its place among the samples.
GONE = -1.2345678901234567e308
# The value of a marker that says when a counter began at 0.
STARTED = -1.3456789012345678e308


class Rejection(NamedTuple):
    """Lines or samples that were not accepted, all for one reason."""

    reason: str
    size: int
    describe: Callable[[int], str]  # the place and cause of the n-th; few are ever asked for
    rows_after: Indices | None = None  # for lines that made no row: how many of the rows so far follow each


def salt(text: str) -> np.uint64:
    """An odd number that stands for this text within this process, to mix into fingerprints."""
    return np.uint64(hash(text) % 2**64 | 1)


def is_among(prints: Fingerprints, known: Fingerprints) -> Flags:
    """`known` is sorted. Unlike `np.isin`, this does not sort the `prints` too."""
    found: Flags = known.take(known.searchsorted(prints), mode="clip") == prints
    return found


class Export(NamedTuple):
    """Marks samples of Prometheus or OTLP: their series have traits, and a value may be `GONE` or `STARTED`."""

    skip_resends: bool = True
    history: bool = False  # to be learned without alerting


@dataclass
class Samples:
    """A table with a time for each row and a metric in each column, whose series are not named yet.

    Naming a series is slow, so cells carry fingerprints instead: the row's plus the column's. Cells with
    equal fingerprints are of one series, and `identify` is asked only about fingerprints that are new.
    """

    times: Floats
    values: Floats  # rows × columns; a cell that is not finite holds no sample
    row_prints: Fingerprints
    column_prints: Fingerprints
    identify: Callable[[Indices, Indices], list[Series]]  # the series at these rows and columns
    rejections: list[Rejection] = field(default_factory=list)
    export: Export | None = None
    truth: Floats | None = None  # each row's label, for a backtest; it goes no further than this

    @classmethod
    def of(cls, series: Sequence[Series], times: Floats, values: Floats) -> "Samples":
        """For a handful of samples whose series are at hand."""
        prints = np.array([hash(each.key()) for each in series], np.int64).view(np.uint64)
        return cls(times, values[:, None], prints, np.zeros(1, np.uint64), lambda rows, _: [series[i] for i in rows])

    @classmethod
    def rejected(cls, *rejections: Rejection) -> "Samples":
        return replace(cls.of([], np.empty(0), np.empty(0)), rejections=list(rejections))

    @classmethod
    def failure(cls, reason: str, message: str) -> "Samples":
        """One thing that went wrong, to be counted and logged as a rejection is."""
        return cls.rejected(Rejection(reason, 1, lambda _: message))

    def reversed(self) -> "Samples":
        last = len(self.times) - 1
        return replace(
            self,
            times=self.times[::-1].copy(),
            values=self.values[::-1].copy(),
            row_prints=self.row_prints[::-1].copy(),
            identify=lambda rows, columns: self.identify(last - rows, columns),
            truth=None if self.truth is None else self.truth[::-1].copy(),
        )


class Arrival(NamedTuple):
    """Where samples came from, and when by the wall clock. A replay has no wall clock."""

    source: str = ""
    now: float | None = None
    history: bool = False  # whether they are only to be learned
    is_stream: bool = False  # whether they cannot be sorted first, though they have no wall clock


class Batch(NamedTuple):
    """Samples in arrival order, each with the id of its series."""

    ids: Ids
    times: Floats
    values: Floats
    arrival: Arrival = Arrival()

    def take(self, chosen: Flags | Indices) -> "Batch":
        return Batch(self.ids[chosen], self.times[chosen], self.values[chosen], self.arrival)


class NewSeries(NamedTuple):
    """Series that have just been given ids. Each stage sees them in turn, before their first sample."""

    ids: Ids
    series: list[Series]
    keys: list[bytes]
    is_rate: Flags  # set by the stage that turns a series into its rate, so that no later one does it again
    id_limit: int  # every id so far is below this
