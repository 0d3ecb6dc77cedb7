"""Splits labelled history into an earlier part to fit on, and a later one to report on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Flags, Indices
from streamod.evaluation.measures import TOLERANCE, EventCounts, event_spans, learning_rows
from streamod.evaluation.scorecard import Scorecard
from streamod.evaluation.series_groups import SeriesGroup, group_series
from streamod.evaluation.truth import Truth
from streamod.evaluation.tuning.score_cache import ScoreCache

EARLIER_SHARE = 0.6  # of each series' judged rows


class SplitCounts(NamedTuple):
    earlier: EventCounts
    later: EventCounts
    whole: EventCounts  # as a backtest counts
    incidents: int


class HoldoutSplit:
    def __init__(self, cache: ScoreCache, truth: Truth, share: float | None = None) -> None:
        groups = group_series(truth, cache.series, cache.times)
        self.share = share or _share_with_events_on_both_sides(groups)
        bounds = [(learning_rows(each.labels), _cut(each, self.share), len(each.labels)) for each in groups]
        self.earlier = Scorecard(groups, [each[:2] for each in bounds])
        self.later = Scorecard(groups, [each[1:] for each in bounds])
        clocks = np.split(cache.scored.clock, np.searchsorted(cache.scored.series, np.arange(1, len(cache.series))))
        self.rows: Indices = np.concatenate([self.earlier.rows(*each) for each in enumerate(clocks)])  # by scored row

    @property
    def events(self) -> tuple[int, int]:
        return len(self.earlier.events), len(self.later.events)

    @cached_property
    def known(self) -> Flags:
        """The scored rows that fitting may look at."""
        return self.earlier.is_judged(self.rows)

    @cached_property
    def anomalous(self) -> Flags:
        """The scored rows within events of the earlier part."""
        edges = (self.earlier.events + np.array([0, 1])).ravel()
        return np.asarray(np.searchsorted(edges, self.rows, "right") % 2 == 1)

    def count(self, fired: Indices) -> SplitCounts:
        earlier, later = self.earlier.count(self.rows[fired]), self.later.count(self.rows[fired])
        return SplitCounts(earlier, later, earlier + later, len(fired))


def _cut(group: SeriesGroup, share: float) -> int:
    """Returns the first row of the later part. An event that would be split goes there whole."""
    skip = learning_rows(group.labels)
    cut = skip + round(share * (len(group.labels) - skip))
    first, last = event_spans(group.labels).T
    parted = first[(first - TOLERANCE < cut) & (cut <= last + TOLERANCE) & (last >= skip)]
    return max(skip, int(parted[0]) - TOLERANCE) if len(parted) else cut


def _share_with_events_on_both_sides(groups: list[SeriesGroup]) -> float:
    places = []
    for group in groups:
        skip, ends = learning_rows(group.labels), event_spans(group.labels)[:, 1]
        places += ((ends[ends >= skip] + TOLERANCE + 1 - skip) / max(len(group.labels) - skip, 1)).tolist()
    places = sorted(set(places))
    if len(places) < 2 or places[0] <= EARLIER_SHARE < places[-1]:
        return EARLIER_SHARE
    middle = min(round(EARLIER_SHARE * len(places)), len(places) - 1)
    return float(places[middle - 1] + places[middle]) / 2
