"""Keeps the old incidents in a source's backlog from the sinks that notify people."""

import logging
import math
import time
from dataclasses import dataclass
from typing import Any

from streamod.core.alert import Alert
from streamod.core.report import Report
from streamod.core.status import Status
from streamod.core.text import plural

OLD_SECONDS = 3600.0  # nobody is notified of an incident that ended longer ago
LONGEST_HOLD = 300.0  # seconds, in case the source never catches up
MOST_HELD = 100_000  # incidents; past it the oldest are sent
_CHECKPOINT_DELAY = 600.0  # how late the next checkpoint may be, which bounds when a crash came
log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Held:
    source: str
    since: float  # by `time.monotonic`
    lines: list[Alert]


class Backlog:
    """Until a source first catches up, the lines of an incident that began over an hour ago are held back.

    If the incident also ended that long ago, it is left out. Otherwise all of its lines are sent, in order.
    """

    def __init__(self, status: Status) -> None:
        self._status = status
        self._left_out: dict[str, int] = {}  # by each source that is catching up, how many incidents so far
        self._held: dict[str, _Held] = {}  # by id, oldest first
        self._maybe_sent_until = -math.inf  # a run that crashed may have sent what began before this time

    def expect(self, source: str) -> None:
        self._left_out.setdefault(source, 0)

    def end(self, source: str) -> bool:
        """The source has caught up, so the next `filter` releases its incidents. Returns whether any was left out."""
        if count := self._left_out.pop(source, 0):
            incidents = plural(count, "incident")
            log.info(
                "source %s: nobody is notified of %s in its backlog that ended over an hour ago", source, incidents
            )
        return count > 0

    def abandon(self) -> None:
        """The run ends in the middle of a backlog, with no checkpoint to keep what is held."""
        self._status.old_incidents += len(self._held)
        self._held.clear()

    @property
    def sources(self) -> list[str]:
        return list(self._left_out)

    def holds(self, alert: Alert) -> bool:
        return alert.id in self._held

    def filter(self, source: str, report: Report) -> Report:
        """Returns the alerts to send to the notifiers now."""
        if not (self._held or source in self._left_out):
            return report
        notified = [line for alert in report.alerts for line in self._pass(source, alert)]
        for id_ in self._due():
            notified += self._held.pop(id_).lines
        return Report(alerts=notified)

    def save(self, next_checkpoint_in: float | None) -> dict[str, Any]:
        """The argument is None for the last checkpoint of a run."""
        sent_until = self._maybe_sent_until if self._left_out else -math.inf
        if next_checkpoint_in is not None:
            sent_until = time.time() + next_checkpoint_in + _CHECKPOINT_DELAY
        return {
            "held": [[held.source, [line.save() for line in held.lines]] for held in self._held.values()],
            "told_until": sent_until if math.isfinite(sent_until) else None,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self._maybe_sent_until = saved.get("told_until") or -math.inf
        for source, fields in saved.get("held", ()):
            lines = [Alert.restore(each) for each in fields]
            self._held[lines[0].id] = _Held(source, time.monotonic(), lines)
            self.expect(source)

    def _pass(self, source: str, alert: Alert) -> list[Alert]:
        is_old, id_ = alert.time < time.time() - OLD_SECONDS, alert.id
        if (held := self._held.get(id_)) is None:
            if not (is_old and alert.change == "started" and source in self._left_out):
                return [alert]
            held = self._held[id_] = _Held(source, time.monotonic(), [])
        held.lines.append(alert)
        if not is_old:
            return self._held.pop(id_).lines
        if alert.change != "resolved":
            return []
        del self._held[id_]
        self._status.old_incidents += 1
        if held.source in self._left_out:
            self._left_out[held.source] += 1
        return [alert] if held.lines[0].time <= self._maybe_sent_until else []

    def _due(self) -> list[str]:
        excess, overdue = len(self._held) - MOST_HELD, time.monotonic() - LONGEST_HOLD
        return [
            id_
            for rank, (id_, held) in enumerate(self._held.items())
            if rank < excess or held.since < overdue or held.source not in self._left_out
        ]
