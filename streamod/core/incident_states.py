"""What an alert says of its incident, for the sinks that show it to a person."""

import math

from streamod.core.alert import Alert


def state_of(status: str, severity: str, resolution: str | None) -> str:
    """Only a recovery is "resolved", since that reads as an all-clear.

    >>> state_of("firing", "warning", None), state_of("resolved", "warning", "accepted")
    ('warning', 'ended')
    """
    if status != "resolved":
        return severity
    return "resolved" if resolution in (None, "recovered") else "ended"


def has_stopped(alert: Alert) -> bool:
    """Whether the incident changed with no sample behind it, so that the series' last score is out of date."""
    return alert.change != "started" and alert.resolution != "superseded" and math.isnan(alert.score)
