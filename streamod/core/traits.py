"""What Prometheus and OTLP say about a series, beyond its name and labels."""

from functools import lru_cache

from streamod.core.series import Series

COUNTER = 1  # its rate is scored
DECLARED = 2  # the sender stated the type, where otherwise the name suggests it
DETAIL = 4  # watched only if a `match` asks for it
OWN = 8  # one of streamod's own, come back

# The value of a stale marker. It is finite so that it keeps its place among the samples.
GONE = -1.2345678901234567e308
# Likewise, of a marker that says when a counter began at 0.
STARTED = -1.3456789012345678e308


class Exported(Series):
    traits: int

    @classmethod
    def of(cls, name: str, labels: dict[str, str], traits: int) -> "Exported":
        series = cls(name, labels)
        series.traits = traits
        return series


def traits_of(series: Series) -> int:
    return series.traits if isinstance(series, Exported) else 0


@lru_cache(1 << 14)
def traits_for(name: str, counter: bool | None = None) -> int:
    """`counter` is what the sender declared, if anything.

    >>> traits_for("requests_total") == COUNTER, traits_for("queue_count", counter=False) == DECLARED
    (True, True)
    """
    traits = 0 if counter is None else DECLARED
    if name.endswith(("_total", "_count", "_sum", "_bucket")) if counter is None else counter:
        traits |= COUNTER
    if name.endswith(("_bucket", "_info", "_created")) or name.startswith("go_"):
        traits |= DETAIL
    return traits | OWN if name.startswith("streamod_") else traits
