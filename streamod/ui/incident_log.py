"""The live page's memory of incidents and problems."""

import heapq
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

from streamod.core.alert import Alert
from streamod.core.problem import Problem
from streamod.ui.incidents import Incident, urgency
from streamod.ui.problems import ProblemEntry

MOST_RECENT = 500  # incidents that have ended
MOST_RECENT_PROBLEMS = 200


class IncidentLog:
    """Every open incident and problem, and the latest that have ended. One thread updates it while others read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[tuple[str, bytes], Incident] = {}
        self._recent = deque[Incident]()
        self._by_id: dict[str, Incident] = {}  # both of these
        self._problems: dict[str, ProblemEntry] = {}
        self._recent_problems = deque[str]()

    def follow(
        self, alerts: Iterable[Alert], problems: Sequence[Problem] = (), joined: Iterable[tuple[str, str]] = ()
    ) -> None:
        """Takes the parts of one report. Nothing is forgotten until all have been matched up."""
        with self._lock:
            for alert in alerts:
                self._follow_incident(alert)
            # After a restart or a reload, the open problems are sent again with all that has joined them.
            repeated = {line.id for line in problems if line.change == "started" and line.id in self._problems}
            for line in problems:
                self._problems.setdefault(line.id, ProblemEntry(line, line)).follow(line, self._by_id)
                if line.change == "resolved":
                    self._recent_problems.append(line.id)
            for problem, id_ in joined:
                if problem in self._problems and problem not in repeated:
                    self._problems[problem].join(self._by_id.get(id_))
            while len(self._recent) > MOST_RECENT:
                self._by_id.pop(self._recent.popleft().alert.id, None)
            while len(self._recent_problems) > MOST_RECENT_PROBLEMS:
                self._problems.pop(self._recent_problems.popleft(), None)

    def open(self) -> list[Incident]:
        with self._lock:
            return list(self._open.values())

    def firing(self) -> dict[tuple[str, bytes], Incident]:
        """The open ones by detector and series."""
        with self._lock:
            return self._open.copy()

    def recent(self) -> list[Incident]:
        """The last to end comes first."""
        with self._lock:
            return list(reversed(self._recent))

    def of_series(self, key: bytes) -> list[Incident]:
        """Returns the series' incidents under any detector, newest first."""
        found = [incident for (_, each), incident in self.firing().items() if each == key]
        return found + [incident for incident in self.recent() if incident.alert.series.key() == key]

    def open_problems(self) -> list[ProblemEntry]:
        with self._lock:
            return [each for each in self._problems.values() if each.is_open]

    def listed_problems(self, most: int) -> list[dict[str, Any]]:
        """So many open ones, the most urgent first, and as many that have ended, the last to end first."""
        with self._lock:
            entries = self._problems.values()
            open_ = heapq.nlargest(most, (each for each in entries if each.is_open), lambda each: urgency(each.fired))
            ended = heapq.nlargest(most, (each for each in entries if not each.is_open), lambda each: each.latest.time)
            return [each.shown() for each in open_ + ended]

    def problem(self, id_: str) -> dict[str, Any] | None:
        with self._lock:
            return self._problems[id_].details() if id_ in self._problems else None

    def save(self) -> dict[str, Any]:
        with self._lock:
            return {
                "incidents": [each.save() for each in [*self._recent, *self._open.values()]],
                "problems": [each.save() for each in self._problems.values()],
            }

    def restore(self, saved: dict[str, Any] | list[Any]) -> None:
        """Older checkpoints hold only the list of incidents."""
        incidents, problems = (saved, []) if isinstance(saved, list) else (saved["incidents"], saved["problems"])
        with self._lock:
            for incident in map(Incident.restore, incidents):
                alert = incident.alert
                self._by_id[alert.id] = incident
                if incident.ends_at is None:
                    self._open[alert.detector, alert.series.key()] = incident
                else:
                    self._recent.append(incident)
            known = self._by_id.copy()
            entries = [ProblemEntry.restore(each, known) for each in problems]
            self._problems = {each.fired.id: each for each in entries}
            ended = sorted((each for each in entries if not each.is_open), key=lambda each: each.latest.time)
            self._recent_problems = deque(each.fired.id for each in ended)

    def _follow_incident(self, alert: Alert) -> None:
        key = alert.detector, alert.series.key()
        incident = self._open.get(key)
        if incident and alert.change != "resolved" and incident.alert.starts_at != alert.starts_at:
            self._by_id.pop(incident.alert.id, None)  # its end was dropped on the way here
            incident = None
        if not incident:
            incident = self._open[key] = self._by_id[alert.id] = Incident(alert, problem="")
        if alert.change == "resolved":
            incident.ends_at, incident.resolution = alert.time, alert.resolution
            self._recent.append(self._open.pop(key))
        else:
            incident.alert = alert
