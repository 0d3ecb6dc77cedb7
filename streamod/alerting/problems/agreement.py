"""How many related series moved at the same time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from streamod.alerting.problems.members import Group, Member
from streamod.core.targets import Target

_MOST_LOCAL = 3.0  # the factor by which the other series of its place can raise a weight
_CROWD, _BLIP_CROWD = 10, 100  # series of one metric that must move to agree; the latter after a single sample
_CROWD_SHARE = 0.01  # of the fleet, at least
_MINUTE = 60.0
_UNITS = 1 << 20  # sums are whole numbers, so that they do not depend on the order of adding

_Key = tuple[Group, Target | str, int]  # a place or a metric, and a minute


@dataclass(slots=True)
class _Cohort:
    """Open incidents that began in one minute, in one place or of one metric."""

    key: _Key
    members: set[Member] = field(default_factory=set)
    total: int = 0  # of their squared weights


class Agreement:
    def __init__(self) -> None:
        self._cohorts: dict[_Key, _Cohort] = {}
        self._known: dict[
            Member, tuple[int, int, Sequence[_Cohort]]
        ] = {}  # its minute, its part of the totals, and where

    def put(self, member: Member) -> None:
        """It is new, or its weight or onset has changed."""
        if member.at_once:  # it needs no support
            return
        minute, square = int(member.onset // _MINUTE), int(member.weight**2 * _UNITS)
        if (known := self._known.get(member)) and known[0] == minute:
            for cohort in known[2]:
                cohort.total += square - known[1]
            self._known[member] = minute, square, known[2]
            return
        self.remove(member)
        cohorts = []
        for key in (member.group, member.place, minute), (member.group, member.alert.series.name, minute):
            if (found := self._cohorts.get(key)) is None:
                found = self._cohorts[key] = _Cohort(key)
            found.members.add(member)
            found.total += square
            cohorts.append(found)
        self._known[member] = minute, square, cohorts

    def remove(self, member: Member) -> None:
        _, square, cohorts = self._known.pop(member, (0, 0, ()))
        for cohort in cohorts:
            cohort.members.remove(member)
            cohort.total -= square
            if not cohort.members:
                del self._cohorts[cohort.key]

    def weigh(self, member: Member, series: int) -> float:
        """Its weight, raised by the series of its place that moved with it, or by those of its metric if many did."""
        weight, most = member.weight, _MOST_LOCAL
        cohorts = self._crowd(member, series)
        if cohorts:
            most = math.sqrt(sum([len(cohort.members) for cohort in cohorts]))
        squares = sum([cohort.total for cohort in cohorts or self._near(member, member.place)])
        return max(weight, min(math.sqrt(squares / _UNITS), most * weight))

    def companions(self, member: Member, series: int, with_crowd: bool) -> list[Member]:
        """Those of its place that began at about the same time, and maybe those of its metric."""
        cohorts = self._near(member, member.place) + (self._crowd(member, series) if with_crowd else [])
        return sorted({each for cohort in cohorts for each in cohort.members}, key=attrgetter("subject"))

    def _crowd(self, member: Member, series: int) -> list[_Cohort]:
        fewest = max(_CROWD if member.lasting else _BLIP_CROWD, _CROWD_SHARE * series)
        cohorts = self._near(member, member.alert.series.name) if len(self._known) >= fewest else []
        return cohorts if sum([len(cohort.members) for cohort in cohorts]) >= fewest else []

    def _near(self, member: Member, shared: Target | str) -> list[_Cohort]:
        minute, cohorts = int(member.onset // _MINUTE), self._cohorts
        return [found for each in (-1, 0, 1) if (found := cohorts.get((member.group, shared, minute + each)))]
