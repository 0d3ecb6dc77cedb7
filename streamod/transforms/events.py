"""The windows that logs and StatsD get without being asked."""

from collections.abc import Sequence

from streamod.core import marks
from streamod.core.batch import Batch
from streamod.core.marks import STATUS_CLASS, mark_of
from streamod.core.report import Report
from streamod.core.series import Series
from streamod.core.stage import Made
from streamod.kernels import windows as kernel
from streamod.transforms.aggregate import FILL, LATENESS, AggregateSettings, class_groups, has_status_class
from streamod.transforms.base import TransformSettings
from streamod.transforms.timelines import Plan
from streamod.transforms.windows import Windows

_P95 = 0.95
_IN_FLIGHT = 1.0  # seconds that a flush waits for events that are dated but not yet handed over
_STATS = (kernel.COUNT, kernel.SUM, kernel.MEAN, _P95, kernel.LAST, kernel.DISTINCT)
_TIMINGS = {kernel.COUNT: "_count", kernel.MEAN: "_mean", _P95: "_p95"}
_SUFFIXES = {
    marks.LINE: {kernel.COUNT: "_count"},
    marks.FIELD: {_P95: "_p95"},
    marks.SIZE: {},
    marks.COUNTER: {kernel.SUM: ""},
    marks.GAUGE: {kernel.LAST: ""},
    marks.GAUGE_CHANGE: {kernel.LAST: ""},
    marks.TIMER: _TIMINGS,
    marks.UNSENT: _TIMINGS,
    marks.SET: {kernel.DISTINCT: ""},
}
_OF_LOGS = (marks.LINE, marks.FIELD, marks.SIZE)


class EventWindows(Windows):
    """Comes before the config's transforms, and leaves to its aggregates what they ask for."""

    def __init__(self, transforms: Sequence[TransformSettings]) -> None:
        super().__init__(_STATS, 2, FILL)
        self._aggregates = [settings for settings in transforms if isinstance(settings, AggregateSettings)]

    def claim(self, series: Series) -> str | None:
        mark = mark_of(series)
        if not mark.event or (mark.event in _OF_LOGS and self._aggregates):
            return None
        if mark.claims:
            return mark.claims[self.outlet.position]
        return None if self._asked_for(series) else ""

    def plan(self, series: Series) -> Plan | None:
        if self.claim(series) is None:
            return None
        event, every = mark_of(series)[:2]
        names = {_STATS.index(stat): series.name + suffix for stat, suffix in _SUFFIXES[event].items()}
        labels, own = dict(series.labels), 0
        groups = [labels]
        if event in _OF_LOGS and has_status_class(series):
            digit = labels.pop(STATUS_CLASS)[0]
            if event == marks.LINE:
                groups, own = class_groups(labels, "12345"), int(digit) - 1
        flushed = event not in _OF_LOGS
        lateness = min(every / 10, _IN_FLIGHT) if flushed else min(every, LATENESS)
        return Plan(Series(series.name, labels), every, lateness, groups, own, names, flushed) if names else None

    def make(self, batch: Batch, report: Report) -> Made | None:
        """Most runs have no events, and need not load the kernel."""
        return super().make(batch, report) if self.timeline_slots else None

    def _asked_for(self, series: Series) -> bool:
        return any(settings.claim(series) is not None for settings in self._aggregates)
