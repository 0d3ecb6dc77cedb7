"""How well alerts and scores agree with labels.

`labels` has a number for each row of one series: 0 for normal, and above 0 for anomalous. `alerts` are the rows at
which incidents were first reported. The first `skip` rows are for learning, and are not judged.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from streamod.core.arrays import Flags, Floats, Indices

TOLERANCE = 5  # rows before and after an event in which an alert still counts for it
NAB_FALSE_ALERT = 0.11  # its cost, where a missed window costs 1 and the earliest possible alert earns 1


def learning_rows(labels: Indices) -> int:
    """Counts the unlabelled (negative) rows. With none, it is NAB's probation: 15%, and at most 750."""
    return int(np.count_nonzero(labels < 0)) or min(int(0.15 * len(labels)), 750)


def event_spans(labels: Indices) -> Indices:
    """The first and last row of each event. Runs whose tolerances overlap are one event.

    >>> event_spans(np.array([0, 1, 0, 1, *[0] * 10, 1])).tolist()
    [[1, 3], [14, 14]]
    """
    rows = np.flatnonzero(labels > 0)
    apart = np.diff(rows, prepend=-np.inf, append=np.inf) > 2 * TOLERANCE
    return np.column_stack([rows[apart[:-1]], rows[apart[1:]]])


@dataclass(frozen=True)
class EventCounts:
    """An event counts once, however many alerts it holds. Add up the counts of several series to pool them."""

    found: int = 0
    missed: int = 0
    false: int = 0

    def __add__(self, other: "EventCounts") -> "EventCounts":
        return EventCounts(self.found + other.found, self.missed + other.missed, self.false + other.false)

    @property
    def precision(self) -> float:
        return _share(self.found, self.found + self.false)

    @property
    def recall(self) -> float:
        return _share(self.found, self.found + self.missed)

    @property
    def f1(self) -> float:
        return _share(2 * self.found, 2 * self.found + self.missed + self.false)


def count_events(labels: Indices, alerts: Indices, skip: int = 0) -> EventCounts:
    spans = event_spans(labels)
    return count_found(spans[spans[:, 1] >= skip], alerts[alerts >= skip])


def count_found(spans: Indices, alerts: Indices) -> EventCounts:
    events = event_of(spans, alerts)
    found = len(np.unique(events[events >= 0]))
    return EventCounts(found, len(spans) - found, int(np.count_nonzero(events < 0)))


def event_of(spans: Indices, alerts: Indices) -> Indices:
    """Which of the events each alert counts for, or -1."""
    if not len(spans):
        return np.full(len(alerts), -1)
    events = np.searchsorted(spans[:, 0] - TOLERANCE, alerts, side="right") - 1
    return np.where(alerts <= spans[events, 1] + TOLERANCE, events, -1)


def nab_score(series: Iterable[tuple[Indices, Indices]]) -> float:
    """The score of the Numenta Anomaly Benchmark for pairs of labels and alerts. A label numbers its window from 1.

    The profile is the standard one. Silence scores 0, and one alert at the start of every window scores 100.
    """
    earned, windows = 0.0, 0
    for labels, all_alerts in series:
        skip = learning_rows(labels)
        alerts = np.sort(all_alerts[all_alerts >= skip])
        rows = np.flatnonzero(labels > 0)
        numbers, firsts = np.unique(labels[rows], return_index=True)
        first, last = rows[firsts], rows[::-1][np.unique(labels[rows][::-1], return_index=True)[1]]
        width, hits, false = last - first + 1, alerts[labels[alerts] > 0], alerts[labels[alerts] <= 0]
        hit, earliest = np.unique(np.searchsorted(numbers, labels[hits]), return_index=True)
        windows += len(numbers)
        earned += len(hit) + int(np.count_nonzero(last < skip))
        earned += float(_earliness((last[hit] + 1 - hits[earliest]) / width[hit]).sum() / _earliness(1.0))
        # An alert soon after a window is only a little late.
        order = np.argsort(last)
        before = order[np.searchsorted(last[order], late := false[false > last.min(initial=len(labels))]) - 1]
        lateness = (late - last[before]) / np.maximum(1, width[before] - 1)
        earned -= NAB_FALSE_ALERT * (len(false) - float((1 - _earliness(lateness[lateness <= 3])).sum()))
    return 100 * _share(earned, 2 * windows)


def roc_auc(anomalous: Flags, scores: Floats) -> float:
    """The chance that an anomalous row outscores a normal one. A tie counts half, and no score ranks lowest."""
    hits, others = _counts_by_score(anomalous, scores)
    outscored = others.sum() - others.cumsum() + others / 2
    return _share(hits @ outscored, hits.sum() * others.sum())


def average_precision(anomalous: Flags, scores: Floats) -> float:
    """The mean, over anomalous rows, of the share of anomalies among the rows that score at least as high."""
    hits, others = _counts_by_score(anomalous, scores)
    return _share(hits @ (hits.cumsum() / (hits + others).cumsum()), hits.sum())


def _counts_by_score(anomalous: Flags, scores: Floats) -> tuple[Floats, Floats]:
    """How many anomalous and normal rows have each score, from the highest down."""
    _, rank = np.unique(np.where(np.isnan(scores), np.inf, -scores), return_inverse=True)
    return np.bincount(rank, anomalous).astype(float), np.bincount(rank, ~anomalous).astype(float)


def _earliness(widths: Floats | float) -> Floats:
    """NAB's scaled sigmoid, of the distance from a window's end."""
    return np.asarray(np.tanh(2.5 * widths))


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
