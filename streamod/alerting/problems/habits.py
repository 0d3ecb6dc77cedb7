"""How far some series of each metric strays in a typical half hour. What the fleet does all the time is no news."""

import math
from typing import Any

from streamod.core.evidence import Excursion

_PERIOD, _PERIODS = 1800.0, 48
_FEWEST_PERIODS = 2
_WILD = 10.0  # times the level; where a metric often strays so far, its distances are compared by their square roots
_MOST_HABITS = 10_000


class Habits:
    def __init__(self) -> None:
        # By side and metric, then by half hour: the largest distance, and the largest in proportion to the level.
        self._largest: dict[tuple[bool, str], dict[int, tuple[float, float]]] = {}

    def usual_share(self, metric: str, excursion: Excursion, since: float) -> float:
        """Learns it, and returns the share of it that is usual. Series differ in scale, so both measures must agree."""
        value, expected = excursion.value, excursion.expected
        if not (excursion.lasting and 0 < (distance := abs(value - expected)) < math.inf):
            return 0.0
        ratio = distance / max(min(abs(value), abs(expected)), 1e-6 * distance, 1e-300)
        key, period = (value > expected, metric), int(excursion.onset // _PERIOD)
        periods = self._largest[key] = self._largest.pop(key, {})
        before = periods.get(period, (0.0, 0.0))
        periods[period] = max(before[0], distance), max(before[1], ratio)
        if len(periods) > 2 * _PERIODS:
            del periods[next(iter(periods))]
        if len(self._largest) > _MOST_HABITS:
            del self._largest[next(iter(self._largest))]
        rank = max(math.ceil(min(max(period - since / _PERIOD, 0), _PERIODS) / 2), _FEWEST_PERIODS)
        if (
            len(periods) <= rank
            or len(past := [each for at, each in periods.items() if 0 < period - at <= _PERIODS]) < rank
        ):
            return 0.0
        distances, ratios = map(sorted, zip(*past, strict=True))
        share = float(min(distances[-rank] / distance, ratios[-rank] / ratio))
        return max(share, math.sqrt(share)) if ratios[-rank] >= _WILD else share

    def save(self) -> list[Any]:
        return [[*key, list(periods.items())] for key, periods in self._largest.items()]

    def restore(self, saved: list[Any]) -> None:
        self._largest = {(side, name): {at: tuple(each) for at, each in periods} for side, name, periods in saved}
