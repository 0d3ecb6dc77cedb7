"""What `silence` knows of a gap and of a source."""

import math
from dataclasses import dataclass

from streamod.core.arrays import Record
from streamod.core.series import Series


@dataclass
class Gap:
    """A period without samples. Its times are those of the samples, not of the wall clock."""

    series: Series
    since: float
    patience: float
    until: float = math.inf


@dataclass
class HeardSource:
    number: int
    series: Series
    heard_at: float | None = None  # by the wall clock, as is the next
    listening_since: float | None = None  # the start, or the end of its last outage
    outage: Gap | None = None  # the last, which may be over
    given_up: bool = False  # whether that ended as stale, and nothing has come since

    @property
    def is_out(self) -> bool:
        return self.outage is not None and self.outage.until == math.inf


def source_series(name: str) -> Series:
    return Series("source", {"source": name})


def grace_of(state: Record) -> float:
    """Series that fell silent within this long of each other did so together."""
    return float(max(state["pause"], state["patience"] / 2))
