"""An incident, as the live page and the report show it."""

import math
from dataclasses import dataclass
from typing import Any

from streamod.core.alert import Alert, Resolution


@dataclass(slots=True, eq=False)
class Incident:
    alert: Alert  # the latest that fired
    ends_at: float | None = None
    resolution: Resolution | None = None
    problem: str | None = None  # the id of the last that it joined; empty while it is held back, None if unknown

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
            "problem": self.problem,
        }

    def save(self) -> list[Any]:
        return [self.alert.save(), self.ends_at, self.resolution, self.problem]

    @classmethod
    def restore(cls, saved: list[Any]) -> "Incident":
        return cls(Alert.restore(saved[0]), *saved[1:])


def urgency(alert: Alert) -> tuple[bool, float, float]:
    """A sort key that is highest for what is critical, and then for what is new."""
    return alert.severity == "critical", alert.starts_at, 0.0 if math.isnan(alert.score) else alert.score
