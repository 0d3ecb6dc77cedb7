"""How far some series of each metric strays in a typical hour. What the fleet does all the time is no news."""

import math
from typing import Any

from streamod.core.evidence import Excursion

_HOUR, _HOURS = 3600.0, 24
_FEWEST_HOURS = 2
_MOST_HABITS = 10_000


class Habits:
    def __init__(self) -> None:
        # By side and metric, then by hour: the largest distance, and the largest in proportion to the level.
        self._largest: dict[tuple[bool, str], dict[int, tuple[float, float]]] = {}

    def usual_share(self, metric: str, excursion: Excursion, since: float) -> float:
        """Learns it, and returns the share of it that is usual. Series differ in scale, so both measures must agree."""
        value, expected = excursion.value, excursion.expected
        if not (excursion.lasting and 0 < (distance := abs(value - expected)) < math.inf):
            return 0.0
        ratio = distance / max(min(abs(value), abs(expected)), 1e-6 * distance, 1e-300)
        key, hour = (value > expected, metric), int(excursion.onset // _HOUR)
        hours = self._largest[key] = self._largest.pop(key, {})
        before = hours.get(hour, (0.0, 0.0))
        hours[hour] = max(before[0], distance), max(before[1], ratio)
        if len(hours) > 2 * _HOURS:
            del hours[next(iter(hours))]
        if len(self._largest) > _MOST_HABITS:
            del self._largest[next(iter(self._largest))]
        rank = max(math.ceil(min(max(hour - since / _HOUR, 0), _HOURS) / 2), _FEWEST_HOURS)
        if len(hours) <= rank or len(past := [each for at, each in hours.items() if 0 < hour - at <= _HOURS]) < rank:
            return 0.0
        distances, ratios = map(sorted, zip(*past, strict=True))
        return float(min(distances[-rank] / distance, ratios[-rank] / ratio))

    def save(self) -> list[Any]:
        return [[*key, list(hours.items())] for key, hours in self._largest.items()]

    def restore(self, saved: list[Any]) -> None:
        self._largest = {(side, name): {at: tuple(each) for at, each in hours} for side, name, hours in saved}
