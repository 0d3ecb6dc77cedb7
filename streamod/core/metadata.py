"""Series that are more than a name and labels: events to be aggregated, and the output of transforms."""

from typing import NamedTuple

import orjson

from streamod.core.series import Series

# Kinds of event. A log has lines and their fields, and the rest are StatsD's.
LINE, FIELD, SIZE = "line", "field", "size"
COUNTER, GAUGE, GAUGE_CHANGE, TIMER, SET = "counter", "gauge", "change", "timer", "set"
UNSENT = "unsent"  # how many more timings a sampled one stands for
STATUS_CLASS = "status_class"
STATUS_CLASSES = ("1xx", "2xx", "3xx", "4xx", "5xx")


class SeriesMetadata(NamedTuple):
    event: str = ""
    every: float = 0.0  # the window that an event gets by default
    origin: int = 0  # the position of the first transform that sees the series
    pulse: bool = False  # whether it only tells detectors of silence that an aggregate's input is alive
    claims: tuple[str | None, ...] = ()  # each transform's claim, for a series that stands in for many


NO_METADATA = SeriesMetadata()


class AnnotatedSeries(Series):
    """The mark is part of its key, so it is distinct from a plain series of the same name."""

    mark: SeriesMetadata

    @classmethod
    def of(cls, name: str, labels: dict[str, str], mark: SeriesMetadata) -> "AnnotatedSeries":
        series = cls(name, labels)
        series.mark = mark
        return series

    def key(self) -> bytes:
        return bytes(memoryview(orjson.dumps((self.name, self.labels, tuple(self.mark)), option=orjson.OPT_SORT_KEYS)))

    @classmethod
    def from_key(cls, key: bytes) -> "AnnotatedSeries":
        name, labels, (*fields, claims) = orjson.loads(key)
        return cls.of(name, labels, SeriesMetadata(*fields)._replace(claims=tuple(claims)))


def has_metadata(key: bytes) -> bool:
    return key.endswith(b"]]")


def metadata_of(series: Series) -> SeriesMetadata:
    return series.mark if isinstance(series, AnnotatedSeries) else NO_METADATA
