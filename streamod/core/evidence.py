"""All that the problems stage needs to know of the series. It is small, and can be pickled."""

from typing import NamedTuple

from streamod.core.alert import Alert


class Excursion(NamedTuple):
    """How far the series of an open incident has gone. One comes when that grows, and when the series is back."""

    time: float
    detector: str
    key: bytes  # of the series
    position: int  # of the sample in its batch
    onset: float  # when the series last left its baseline, or jumped much further from it
    size: float  # its distance, in units of what is usual for it; 0 once it is back
    duration: float  # the factor by which its length multiplies its size
    interval: float  # seconds between its samples
    lasting: bool  # whether it has held for two samples
    sustained: int  # if it came suddenly and has stayed large: 1 after five samples and minutes, 2 after 15, 3 after 45
    value: float
    expected: float
    lower: float
    upper: float


class SeriesCount(NamedTuple):
    """Series that the budget covers have been scored for the first time, or been forgotten."""

    time: float
    change: int
    position: int = 0


Evidence = Alert | Excursion | SeriesCount
