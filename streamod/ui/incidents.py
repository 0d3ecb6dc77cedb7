"""Alerts, joined up into incidents."""

import math
import threading
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from streamod.core.alert import Alert, Resolution

MOST_RECENT = 500


class Incident(NamedTuple):
    alert: Alert  # the latest that fired
    ends_at: float | None = None
    resolution: Resolution | None = None

    def shown(self) -> dict[str, Any]:
        alert = self.alert
        return {
            "id": alert.id,
            "detector": alert.detector,
            "series": alert.series.key().decode(),
            "severity": alert.severity,
            "start": alert.starts_at,
            "end": self.ends_at,
            "resolution": self.resolution,
            "score": alert.score,
            "summary": alert.summary,
            "causes": alert.causes or [],
        }


class IncidentLog:
    """Every open incident, and the latest that have ended. One thread updates it while others read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[tuple[str, bytes], Incident] = {}
        self._recent = deque[Incident](maxlen=MOST_RECENT)

    def follow(self, alerts: Iterable[Alert]) -> None:
        with self._lock:
            for alert in alerts:
                key = alert.detector, alert.series.key()
                if alert.change == "resolved":
                    fired = self._open.pop(key, Incident(alert)).alert
                    self._recent.append(Incident(fired, alert.time, alert.resolution))
                else:
                    self._open[key] = Incident(alert)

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

    def save(self) -> list[Any]:
        return [[alert.save(), *ending] for alert, *ending in [*self.recent()[::-1], *self.open()]]

    def restore(self, saved: list[Any]) -> None:
        for fields, ends_at, *resolution in saved:
            if ends_at is None:
                self.follow([Alert.restore(fields)])
            else:
                self._recent.append(Incident(Alert.restore(fields), ends_at, *resolution))


def urgency(incident: Incident) -> tuple[bool, float, float]:
    """A sort key that is highest for critical incidents, and then for new ones."""
    alert = incident.alert
    return alert.severity == "critical", alert.starts_at, 0.0 if math.isnan(alert.score) else alert.score
