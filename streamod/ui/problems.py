"""A problem with its incidents, as the live page and the report show it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, cast

from streamod.core.problem import Problem
from streamod.ui.assets import MOST_SUBPLOTS
from streamod.ui.incidents import Incident

MOST_MEMBERS = 50  # incidents on a timeline, besides the suspects


@dataclass(slots=True, eq=False)
class ProblemEntry:
    fired: Problem  # its latest firing line
    latest: Problem
    joined: int = 0  # counts on between lines
    members: list[Incident] = field(default_factory=list)  # the first to join
    suspects: list[Incident] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return self.latest.change != "resolved"

    def follow(self, line: Problem, incidents: Mapping[str, Incident]) -> None:
        """`incidents` are by id. It need not hold those that have joined before."""
        self.latest = line
        if self.is_open:
            self.fired = line
        own = {each.alert.id: each for each in self._incidents()}
        found = (incidents.get(each["incident"]) or own.get(each["incident"]) for each in line.suspects)
        self.suspects = list(filter(None, found))

    def join(self, incident: Incident | None) -> None:
        """One that is no longer known is only counted."""
        self.joined += 1
        if incident:
            incident.problem = self.fired.id
            if len(self.members) < MOST_MEMBERS:
                self.members.append(incident)

    def charted(self) -> list[Incident]:
        """One for each series: the suspects, and then those that have joined since the last line named any."""
        first: dict[bytes, Incident] = {}
        for incident in self._incidents():
            first.setdefault(incident.alert.series.key(), incident)
        return list(first.values())[:MOST_SUBPLOTS]

    def shown(self) -> dict[str, Any]:
        latest = self.latest
        return {
            "id": latest.id,
            "severity": latest.severity,
            "start": latest.starts_at,
            "end": None if self.is_open else latest.time,
            "resolution": latest.resolution,
            "score": latest.score,
            "summary": self.fired.summary,
            "ending": None if self.is_open else latest.summary,
            "incidents": max(self.joined, latest.incident_count),
        }

    def details(self) -> dict[str, Any]:
        """Adds its incidents in order of time, and those to chart. A suspect has its rank."""
        ranks = {each["incident"]: rank for rank, each in enumerate(self.latest.suspects, 1)}
        shown = {each: each.shown() | {"rank": ranks.get(each.alert.id)} for each in self._incidents()}
        return self.shown() | {
            "summarised": self.fired.incident_count,
            "timeline": sorted(shown.values(), key=itemgetter("start")),
            "charted": [shown[each] for each in self.charted()],
        }

    def save(self) -> list[Any]:
        incidents = ([each.save() for each in part] for part in (self.members, self.suspects))
        return [self.fired.save(), self.latest.save(), self.joined, *incidents]

    @classmethod
    def restore(cls, saved: list[Any], incidents: dict[str, Incident]) -> "ProblemEntry":
        """Shares the `incidents`, which are by id, so that it sees them end. It adds those that are missing."""
        fired, latest = (cast(Problem, Problem.restore(each)) for each in saved[:2])
        members, suspects = (
            [incidents.setdefault(each.alert.id, each) for each in map(Incident.restore, part)] for part in saved[3:]
        )
        return cls(fired, latest, saved[2], members, suspects)

    def _incidents(self) -> list[Incident]:
        return list(dict.fromkeys([*self.suspects, *self.members]))
