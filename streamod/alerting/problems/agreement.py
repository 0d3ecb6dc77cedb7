"""How many related series moved at the same time."""

import math
from dataclasses import dataclass, field

from streamod.alerting.problems.members import Group, Member
from streamod.core.targets import Target

MOST_AGREEMENT = 3.0  # the factor by which related series can raise a weight
_CROWD, _CROWD_SHARE = 10, 0.01  # how many series of one metric, and of the fleet, must move to agree
_MINUTE = 60.0
_UNITS = 1 << 20  # sums are whole numbers, so that they do not depend on the order of adding

_Key = tuple[Group, Target | str, int]  # a place or a metric, and a minute


@dataclass(slots=True)
class _Cohort:
    """Open incidents that began in one minute, in one place or of one metric."""

    squares: dict[Member, int] = field(default_factory=dict)  # of their weights
    total: int = 0


class Agreement:
    def __init__(self) -> None:
        self._cohorts: dict[_Key, _Cohort] = {}
        self._keys: dict[Member, tuple[_Key, ...]] = {}

    def put(self, member: Member) -> None:
        """It is new, or its weight or onset has changed."""
        minute, square = int(member.onset // _MINUTE), int(member.weight**2 * _UNITS)
        keys: tuple[_Key, ...] = ((member.group, member.place, minute),)
        if member.lasting:
            keys += ((member.group, member.alert.series.name, minute),)
        if (before := self._keys.get(member)) and before[0][2] != minute:
            self.remove(member)
        self._keys[member] = keys
        for key in keys:
            if (cohort := self._cohorts.get(key)) is None:
                cohort = self._cohorts[key] = _Cohort()
            cohort.total += square - cohort.squares.get(member, 0)
            cohort.squares[member] = square

    def remove(self, member: Member) -> None:
        for key in self._keys.pop(member, ()):
            cohort = self._cohorts[key]
            cohort.total -= cohort.squares.pop(member)
            if not cohort.squares:
                del self._cohorts[key]

    def weigh(self, member: Member, series: int) -> float:
        """Its weight, raised by the series of its place that moved with it, or by those of its metric if many did."""
        squares = sum([cohort.total for cohort in self._near(member, member.place)])
        if member.lasting:
            alike = self._near(member, member.alert.series.name)
            if sum([len(cohort.squares) for cohort in alike]) >= max(_CROWD, _CROWD_SHARE * series):
                squares = max(squares, sum([cohort.total for cohort in alike]))
        return max(member.weight, min(math.sqrt(squares / _UNITS), MOST_AGREEMENT * member.weight))

    def neighbours(self, member: Member) -> list[Member]:
        """Those of its place that began at about the same time."""
        found = [each for cohort in self._near(member, member.place) for each in cohort.squares]
        return sorted(found, key=lambda each: each.subject)

    def _near(self, member: Member, shared: Target | str) -> list[_Cohort]:
        minute, cohorts = int(member.onset // _MINUTE), self._cohorts
        return [found for each in (-1, 0, 1) if (found := cohorts.get((member.group, shared, minute + each)))]
