"""Statistics of windows of time."""

import math
import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from streamod.core.errors import suggest
from streamod.core.metadata import LOG_EVENTS, STATUS_CLASS, STATUS_CLASSES, Event
from streamod.core.series import Series
from streamod.core.settings import Duration, Interval
from streamod.core.stage import Transform
from streamod.transforms.aggregate import windows_kernel as kernel
from streamod.transforms.aggregate.timelines import Plan
from streamod.transforms.aggregate.windows import Windows
from streamod.transforms.base import TransformSettings

LATENESS = 10.0
FILL = 86400.0
LONGEST_WAIT = 300.0  # for a window that lacks samples; and no more than this many windows:
WAITED_WINDOWS = 10
MOST_OPEN_WINDOWS = 64
_STATS = {"count": kernel.COUNT, "sum": kernel.SUM, "mean": kernel.MEAN, "min": kernel.MIN, "max": kernel.MAX}
_QUANTILE = re.compile(r"p(\d\d?(?:\.\d{1,4})?)|p(999+)")
_BUCKET_LABELS = ("le", "vmrange")
_FLUSHED_FIRST = (Event.GAUGE, Event.GAUGE_CHANGE, Event.SET)  # their raw values mean nothing


def statistic(name: str) -> float:
    """The number by which the kernel knows a statistic.

    >>> statistic("p95"), statistic("p999") == statistic("p99.9")
    (0.95, True)
    """
    if found := _QUANTILE.fullmatch(name):
        return round(float(found[1]) / 100, 6) if found[1] else float(f"0.{found[2]}")
    if name not in _STATS:
        meant = {"avg": "mean", "average": "mean", "median": "p50"}.get(name.lower(), name)
        raise ValueError(f"unknown statistic {name!r}; {suggest(meant, [*_STATS, 'p50', 'p95', 'p99'])}")
    return _STATS[name]


class AggregateSettings(TransformSettings):
    """Replaces samples by statistics of each window of time, named `<metric>_<stat>`."""

    tuning_keys = ("stats", "lateness", "fill")

    every: Interval = 60.0
    """The length of a window. Windows start at multiples of it since the epoch, and are dated by their end."""
    by: list[str] | None = None
    """The labels that tell groups apart. The default is all; `[]` makes one group of each metric."""
    stats: list[str] = Field(["count", "mean"], min_length=1, max_length=32)
    """Any of count, sum, mean, min, max, and quantiles such as p95 or p99.9."""
    lateness: Duration | None = None
    """How long after its end a window still takes samples. The default is 10s, or `every` if that is shorter,
    and up to 5m more for a window that has fewer samples than usual."""
    fill: Duration = FILL
    """For how long after a group's last sample its empty windows give a count and sum of 0."""

    @field_validator("stats")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        return list({name: statistic(name) for name in names})

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if max(self.every, self.fill) > 3660 * 86400:
            raise ValueError("'every' and 'fill' can be at most ten years")
        if (self.lateness or 0) > (MOST_OPEN_WINDOWS - 1) * self.every:
            raise ValueError(f"'lateness' can be at most {MOST_OPEN_WINDOWS - 1} times 'every'")
        return self

    def build(self) -> Transform:
        return Aggregate(self)

    def asked_labels(self) -> list[str]:
        return [*super().asked_labels(), *(self.by or ())]

    def consumes(self, series: Series) -> str | None:
        """The status classes that are counted beside this series, as digits, or "" for a series that has none."""
        if series.metadata.event in _FLUSHED_FIRST:
            return None
        if not has_status_class(series):
            return "" if self.match.chooses(series) else None
        siblings = (Series(series.name, series.labels | {STATUS_CLASS: each}) for each in STATUS_CLASSES)
        return "".join(each.labels[STATUS_CLASS][0] for each in siblings if self.match.matches(each)) or None


def has_status_class(series: Series) -> bool:
    return bool(series.metadata.event) and series.labels.get(STATUS_CLASS) in STATUS_CLASSES


def class_groups(labels: dict[str, str], digits: str) -> list[dict[str, str]]:
    """The classes share a clock, so that one that never comes is counted too."""
    return [labels | {STATUS_CLASS: f"{digit}xx"} for digit in digits]


class Aggregate(Windows):
    def __init__(self, settings: AggregateSettings) -> None:
        self._settings = settings
        self._lateness = min(LATENESS, settings.every) if settings.lateness is None else settings.lateness
        self.takes_consumed = bool(settings.match.text)
        self._wait = min(LONGEST_WAIT, WAITED_WINDOWS * settings.every) if settings.lateness is None else 0.0
        self._has_quantile = any(statistic(name) >= 0 for name in settings.stats)
        ring = math.ceil(round(self._lateness * 1e6) / round(settings.every * 1e6)) + 1
        super().__init__([statistic(name) for name in settings.stats], ring, settings.fill)

    def consumes(self, series: Series) -> str | None:
        consumed_as = series.metadata.consumed_as
        return consumed_as[self.downstream.position] if consumed_as else self._settings.consumes(series)

    def labels_needed(self, series: Series) -> list[str] | None:
        return None if self._is_refused(series) else self._settings.by

    def plan(self, series: Series) -> Plan | None:
        digits, settings = self.consumes(series), self._settings
        if digits is None:
            return None
        labels = {name: text for name, text in series.labels.items() if settings.by is None or name in settings.by}
        groups, own = [labels], 0
        if digits:
            labels.pop(STATUS_CLASS, None)
            own = digits.find(series.labels[STATUS_CLASS][0])
            if STATUS_CLASS in (settings.match.labels if settings.by is None else settings.by):
                groups = class_groups(labels, digits)
            else:
                own = min(own, 0)
        names = {column: f"{series.name}_{stat}" for column, stat in enumerate(settings.stats)}
        plan = Plan(
            Series(series.name, labels), settings.every, self._lateness, groups, own if own >= 0 else None, names
        )
        event = series.metadata.event
        return plan._replace(
            wait=self._wait,
            merges=settings.by is not None or event in LOG_EVENTS,
            is_log=event in LOG_EVENTS and settings.lateness is None,
            is_refused=self._is_refused(series),
        )

    def _is_refused(self, series: Series) -> bool:
        is_bucket = series.name.endswith("_bucket") and any(label in series.labels for label in _BUCKET_LABELS)
        return is_bucket and self._has_quantile
