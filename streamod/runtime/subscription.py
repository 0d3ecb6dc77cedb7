"""Chooses the lines that one sink gets, by its `send` and `match`."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from streamod.core.alert import Alert
from streamod.core.problem import Problem
from streamod.core.report import Report
from streamod.core.series import Series
from streamod.sinks.base import AlertSinkSettings

MOST_MATCHED = 200_000  # incidents and problems that are remembered as matching; the oldest are forgotten
EVERY_INCIDENT = ["incidents", ""]  # a `send` and a `match`


class Subscription:
    """A sink that got a firing line gets the rest of that alert's lines, whatever its settings have become.

    A problem matches if any of its incidents does, so a problem that spans two teams reaches both.
    """

    def __init__(self, settings: AlertSinkSettings, saved: dict[str, Any] | None) -> None:
        self._match = settings.match
        self._choice = [settings.lines, settings.match.text]
        self._wants_problems = settings.lines == "problems"
        self._former_choice = saved["choice"] if saved else self._choice  # until `commit`
        # The ids that the sink has seen firing. For a sink of every incident, those are the open ones and not listed.
        self._incidents = set[str](saved["incidents"] if saved else ())
        self._problems = set[str](saved["problems"] if saved else ())
        self._matched = OrderedDict[str, str]()  # by id, the summary of an incident that matches
        self._unsent: dict[str, Problem] = {}  # the latest line of each open problem that has not matched yet

    @property
    def changed(self) -> bool:
        """Whether the sink's `send` or `match` is new, and not yet committed."""
        return self._former_choice != self._choice

    def note(self, report: Report) -> None:
        """Finds the problems that hold a matching incident. It must see every report, also during a backlog."""
        if not (self._wants_problems and self._match.text):
            return
        for alert in report.alerts:
            if alert.status == "firing" and self._fits(alert.series.name, alert.labels):
                self._matched[alert.id] = alert.summary
        for problem, incident in report.joined:
            if incident in self._matched:
                self._matched.setdefault(problem, self._matched[incident])
        while len(self._matched) > MOST_MATCHED:
            self._matched.popitem(last=False)

    def select(self, report: Report) -> list[Alert]:
        lines = self._select_incidents(report.alerts)
        for line in report.problems:
            earlier = self._unsent.pop(line.id, None)
            if line.id in self._problems or self._wants(line):
                lines += [earlier] if earlier and line.status == "resolved" else []
                lines.append(_track(line, self._problems))
            elif self._wants_problems and line.status == "firing":
                self._unsent[line.id] = line
        # An incident that joins writes no line, so the sink gets the latest one, with what concerns it added.
        for id_, _ in report.joined if self._unsent else ():
            if id_ in self._unsent and id_ in self._matched:
                line = self._unsent.pop(id_)
                lines.append(_track(replace(line, summary=f"{line.summary}; now {self._matched[id_]}"), self._problems))
        return lines

    def commit(self, open_now: Report, announce: bool) -> list[Alert]:
        """Makes the settings final. With `announce`, it returns the open alerts that the sink wants and has not had."""
        if self.changed and self._former_choice == EVERY_INCIDENT:
            self._incidents |= {alert.id for alert in open_now.alerts}
        self._former_choice = self._choice
        problems = [line for line in open_now.problems if line.id not in self._problems]
        if not announce:
            problems = [line for line in problems if not self._wants(line)]
        incidents = [alert for alert in open_now.alerts if announce and alert.id not in self._incidents]
        if self._choice == EVERY_INCIDENT:
            self._incidents.clear()
        return self.select(Report(alerts=incidents, problems=problems))

    def save(self) -> dict[str, Any]:
        return {"choice": self._former_choice, "incidents": list(self._incidents), "problems": list(self._problems)}

    def _select_incidents(self, alerts: list[Alert]) -> list[Alert]:
        if self._choice == self._former_choice == EVERY_INCIDENT:
            return list(alerts)
        had_all = self._former_choice == EVERY_INCIDENT
        if self._wants_problems and not (self._incidents or had_all):
            return []
        return [
            _track(alert, self._incidents)
            for alert in alerts
            if (had_all and alert.change != "started")
            or alert.id in self._incidents
            or (not self._wants_problems and self._fits(alert.series.name, alert.labels))
        ]

    def _wants(self, line: Problem) -> bool:
        suspects: Iterable[bool] = (self._fits(each["name"], each["labels"]) for each in line.suspects)
        return self._wants_problems and (not self._match.text or line.id in self._matched or any(suspects))

    def _fits(self, metric: str, labels: dict[str, str]) -> bool:
        return self._match.matches(Series(metric, labels))


def _track(line: Alert, firing: set[str]) -> Alert:
    (firing.add if line.status == "firing" else firing.discard)(line.id)
    return line
