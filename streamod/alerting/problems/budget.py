"""What an anomaly needs to be a problem. It follows from the fleet's size and its own history."""

import math
from statistics import median_low
from typing import Any

HANDFUL = 10  # series; with so few, every incident is a problem
STRONG = 4.0  # a bad day cannot raise the bar above this weight,
_BAD_DAY = 2.0  # or this many times the usual bar
_FLOOR = 1.5  # the least bar rises by this much for each tenfold of series
_MARGIN = 1.5  # on the bar, until the history has all its blocks
_EARLY_BAR, _EARLY_STAGE = 8.0, 2  # the most that the first day may ask for, since all of it may have been bad
_DRIFT = 3600.0
_SLOT = 600.0  # seconds for which only the largest value is kept
_DAY_SLOTS, _WEEK_SLOTS = 144, 1008
_FEWEST_BLOCKS, _MOST_BLOCKS = 5, 21


class _Peaks:
    """The largest value of each ten minutes."""

    def __init__(self, per_day: float) -> None:
        self._count = math.ceil(per_day)
        self._block = max(round(_DAY_SLOTS / per_day), 1)  # slots in which the budget allows one problem
        self._kept = max(_MOST_BLOCKS * self._block, _WEEK_SLOTS)
        self.largest: dict[int, float] = {}

    def note(self, time: float, value: float) -> None:
        slot = int(time // _SLOT)
        self.largest[slot] = max(value, self.largest.get(slot, 0.0))
        if len(self.largest) > self._kept:
            del self.largest[next(iter(self.largest))]

    def recent(self, slot: int) -> float:
        """The smallest that the budget of the last day would have covered."""
        values = sorted(value for at, value in self.largest.items() if 0 < slot - at <= self._count * self._block)
        return values[-self._count] if len(values) >= self._count else 0.0

    def usual(self, slot: int, history: int) -> float:
        """The largest of a typical block. A median, so that a run of real faults does not hide the next."""
        length = max(min(history // _FEWEST_BLOCKS, self._block), 1)
        blocks = [0.0] * max(min(history, self._kept) // length, _FEWEST_BLOCKS)
        for at, value in self.largest.items():
            if 0 <= (block := (slot - 1 - at) // length) < len(blocks):
                blocks[block] = max(blocks[block], value)
        return median_low(blocks)


class Budget:
    def __init__(self, per_day: float) -> None:
        self.series = 0
        self.since = math.inf  # when the first sample was scored
        self._per_day = per_day
        self._weights, self._stages = _Peaks(per_day), (_Peaks(per_day), _Peaks(per_day))  # of falls, and of rises
        self._slot, self._bar, self._usual_stages = -1, 0.0, [0.0, 0.0]  # from the history before that slot

    @property
    def is_idle(self) -> bool:
        return self.series <= HANDFUL

    @property
    def floor(self) -> float:
        """The more series there are, the more of them look odd by chance."""
        return min(_FLOOR * math.log10(max(self.series / (3 * self._per_day), 1)), STRONG)

    def clears_bar(self, time: float, weight: float) -> bool:
        self._update(time)
        return weight > max(self._bar, min(self._margin(self._slot) * self.floor, STRONG))

    def outlasts_usual(self, time: float, is_rise: bool, stage: int) -> bool:
        """Learns how long a large excursion has been sustained, and says whether this fleet's seldom last so long."""
        self._update(time)
        self._stages[is_rise].note(time, stage)
        return stage > self._usual_stages[is_rise]

    def note(self, onset: float, time: float, weight: float) -> None:
        """A fault counts once, at its onset. A drift counts as it grows."""
        self._weights.note(onset if time - onset < _DRIFT else time, weight)

    def save(self) -> list[Any]:
        peaks = [list(each.largest.items()) for each in (self._weights, *self._stages)]
        return [self.series, self.since, self._slot, self._bar, self._usual_stages, peaks]

    def restore(self, saved: list[Any]) -> None:
        self.series, self.since, self._slot, self._bar, self._usual_stages, peaks = saved
        for each, largest in zip((self._weights, *self._stages), peaks, strict=True):
            each.largest = dict(largest)

    def _margin(self, slot: int) -> float:
        return _MARGIN if slot - self.since / _SLOT < _MOST_BLOCKS * _DAY_SLOTS / self._per_day else 1.0

    def _update(self, time: float) -> None:
        if (slot := int(time // _SLOT)) == self._slot:
            return
        history = int(max(slot - self.since / _SLOT, 0))
        most_bar, most_stage = (_EARLY_BAR, _EARLY_STAGE) if history < _DAY_SLOTS else (math.inf, math.inf)
        usual = min(self._margin(slot) * self._weights.usual(slot, history), most_bar)
        most_recent = STRONG if history < _DAY_SLOTS else max(STRONG, _BAD_DAY * usual)
        self._slot, self._bar = slot, max(min(self._weights.recent(slot), most_recent), usual)
        self._usual_stages = [min(each.usual(slot, history), most_stage) for each in self._stages]
