"""Turns a config's sources into ones that hold history, and come to an end."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from streamod.core.alert import format_time
from streamod.core.batch import Export
from streamod.core.durations import format_duration, parse_duration
from streamod.core.errors import ConfigError
from streamod.core.text import excerpt
from streamod.formats.options import FieldOptions
from streamod.formats.table.times import TimeReader
from streamod.sources.base import Feed, Source, SourceSettings
from streamod.sources.file.source import FileSettings

if TYPE_CHECKING:  # its HTTP client is slow to import
    from streamod.sources.prometheus.query import PrometheusSettings

DEFAULT_RANGE = "30d"
log = logging.getLogger(__name__)


class Range(NamedTuple):
    """As the user wrote it."""

    start: str | None = None
    end: str | None = None


def replayable(sources: Sequence[SourceSettings], wanted: Range) -> list[SourceSettings]:
    if any(wanted) and not any(source.type == "prometheus" for source in sources):
        raise ConfigError("--from and --to are for a config's prometheus source; files are read whole")
    finite, now = list[SourceSettings](), time.time()
    for source in sources:
        if source.type == "prometheus":
            start, end = _moment(wanted.start or DEFAULT_RANGE, now, "--from"), _moment(wanted.end, now, "--to")
            if start >= end:
                raise ConfigError(f"--from ({format_time(start)}) must be earlier than --to ({format_time(end)})")
            finite.append(_RangeSettings(type=source.type, name=source.name, query=source, start=start, end=end))
        elif source.type == "tail":
            finite.append(FileSettings(**source.model_dump(include=set(FileSettings.model_fields))))
        elif source.type in ("file", "stdin"):
            finite.append(source)
    skipped = ", ".join(source.name for source in sources if source.name not in [each.name for each in finite])
    if not finite:
        raise ConfigError(f"there is no history in the config's sources ({skipped}); name the files to replay")
    if skipped:
        log.warning("leaving out the sources that hold no history: %s", skipped)
    return finite


def _moment(text: str | None, now: float, option: str) -> float:
    """A duration counts back from now.

    >>> _moment("1h", 7200.0, ""), _moment("now-1h", 7200.0, ""), _moment("1970-01-02", 0.0, "")
    (3600.0, 3600.0, 86400.0)
    """
    if text in (None, "now"):
        return float(int(now))
    try:
        return int(now) - parse_duration(str(text).removeprefix("now").removeprefix("-"))
    except ValueError:
        (moment,) = TimeReader(FieldOptions()).parse(pl.Series([text])).earlier
    if np.isnan(moment) or moment < 86400:
        raise ConfigError(f"{option}: {excerpt(text)} is neither a time, like 2026-03-01T10:00Z, nor an age, like 30d")
    return float(moment)


class _RangeSettings(SourceSettings):
    query: SourceSettings
    start: float
    end: float

    def open(self) -> Source:
        return _QueryRange(self.query, self.start, self.end)  # type: ignore[arg-type]


class _QueryRange(Source):
    """Learns the source's `history` first, as a run that began at `start` would have."""

    live = False

    def __init__(self, settings: "PrometheusSettings", start: float, end: float) -> None:
        self._settings, self._start, self._end = settings, start, end
        self.description = f"the query {settings.name} at {settings.url}, {format_time(start)} to {format_time(end)}"

    def run(self, feed: Feed) -> None:
        settings, first = self._settings, self._start - self._settings.history
        if settings.history >= settings.interval:
            log.info("%s: learning the %s before the range", settings.name, format_duration(settings.history))
            self._read(feed, first, self._start - 0.001, history=True)
        self._read(feed, self._start, self._end, history=False)

    def _read(self, feed: Feed, start: float, end: float, history: bool) -> None:
        for samples in self._settings.between(start, end):
            feed.put([replace(samples, export=Export(history=history))])
            left = self._end - samples.times.max(initial=start)
            self.progress = 1 - left / (self._end - self._start + self._settings.history)
