"""Parts labelled history into an earlier part to fit on, and a later one to report on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Flags, Indices
from streamod.evaluation.measures import TOLERANCE, EventCounts, event_spans, learning_rows
from streamod.evaluation.scorecard import Scorecard
from streamod.evaluation.subjects import Subject, find_subjects
from streamod.evaluation.truth import Truth
from streamod.evaluation.tuning.score_cache import ScoreCache

EARLIER_SHARE = 0.6  # of each series' judged rows


class Grades(NamedTuple):
    earlier: EventCounts
    later: EventCounts
    whole: EventCounts  # as a backtest counts
    incidents: int


class HoldoutSplit:
    def __init__(self, sheet: ScoreCache, truth: Truth, share: float | None = None) -> None:
        subjects = find_subjects(truth, sheet.series, sheet.times)
        self.share = share or _share_with_events_on_both_sides(subjects)
        bounds = [(learning_rows(each.labels), _cut(each, self.share), len(each.labels)) for each in subjects]
        self.earlier = Scorecard(subjects, [each[:2] for each in bounds])
        self.later = Scorecard(subjects, [each[1:] for each in bounds])
        clocks = np.split(sheet.lines.clock, np.searchsorted(sheet.lines.series, np.arange(1, len(sheet.series))))
        self.rows: Indices = np.concatenate([self.earlier.rows(*each) for each in enumerate(clocks)])  # of each line

    @property
    def events(self) -> tuple[int, int]:
        return len(self.earlier.events), len(self.later.events)

    @cached_property
    def known(self) -> Flags:
        """The lines that fitting may look at."""
        return self.earlier.is_judged(self.rows)

    @cached_property
    def anomalous(self) -> Flags:
        """The lines within events of the earlier part."""
        edges = (self.earlier.events + np.array([0, 1])).ravel()
        return np.asarray(np.searchsorted(edges, self.rows, "right") % 2 == 1)

    def grade(self, fired: Indices) -> Grades:
        earlier, later = self.earlier.count(self.rows[fired]), self.later.count(self.rows[fired])
        return Grades(earlier, later, earlier + later, len(fired))


def _cut(subject: Subject, share: float) -> int:
    """An event that the cut would part goes to the later side."""
    skip = learning_rows(subject.labels)
    cut = skip + round(share * (len(subject.labels) - skip))
    first, last = event_spans(subject.labels).T
    parted = first[(first - TOLERANCE < cut) & (cut <= last + TOLERANCE) & (last >= skip)]
    return max(skip, int(parted[0]) - TOLERANCE) if len(parted) else cut


def _share_with_events_on_both_sides(subjects: list[Subject]) -> float:
    places = []
    for subject in subjects:
        skip, ends = learning_rows(subject.labels), event_spans(subject.labels)[:, 1]
        places += ((ends[ends >= skip] + TOLERANCE + 1 - skip) / max(len(subject.labels) - skip, 1)).tolist()
    places = sorted(set(places))
    if len(places) < 2 or places[0] <= EARLIER_SHARE < places[-1]:
        return EARLIER_SHARE
    middle = min(round(EARLIER_SHARE * len(places)), len(places) - 1)
    return float(places[middle - 1] + places[middle]) / 2
