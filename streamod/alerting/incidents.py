"""Follows one detector's scores, and writes an alert whenever an incident changes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamod.alerting.baseline_kernel import BASELINE
from streamod.alerting.incidents_kernel import CALM, CHANGE, COURSE, FIRING, INCIDENT, RECOVERED, RESUMED, advance
from streamod.alerting.summary import summarise, summarise_ending
from streamod.core.alert import Alert, Cause, Change, Resolution, Severity
from streamod.core.arrays import Floats, Ids, Indices, Records, State
from streamod.core.report import Scored
from streamod.core.scores import Scores
from streamod.core.series import Series
from streamod.core.stored import Stateful, Stored

_KINDS: tuple[tuple[Change, Resolution | None], ...] = (
    ("started", None),
    ("escalated", None),
    ("updated", None),
    ("resolved", "recovered"),
    ("resolved", "accepted"),
    ("resolved", "superseded"),
)
_SEVERITIES: tuple[Severity, ...] = ("warning", "critical")
_STOPPED = "has stopped reporting during its incident, which stays open"

FindCauses = Callable[[Indices], Sequence[list[Cause] | None]]  # for these rows; called once for every batch


class AlertRule(NamedTuple):
    detector: str
    labels: dict[str, str]
    annotations: dict[str, str]
    reasons: tuple[str, ...]


class Incidents(Stateful):
    def __init__(self, rule: AlertRule, timing: Records) -> None:
        self._rule = rule
        self._timing = timing
        self.state = State(incidents=INCIDENT)
        self.held = State(courses=COURSE, baselines=BASELINE)

    def stored(self) -> Stored:
        return {"state": self.state, "held": self.held}

    def follow(self, scored: Scored, values: Floats, scores: Scores, find_causes: FindCauses) -> list[Alert]:
        """`values` are the rows as the model had them."""
        changes, metrics = np.empty(2 * len(scored.slots), CHANGE), len(scored.features.names) if scored.features else 1
        state = self.state["incidents"], self.held["courses"], self.held["baselines"]
        count = advance(scored.slots, scored.times, values, metrics, scores, *state, self._timing, changes)
        rows, alerts = changes["row"][:count], []
        all_causes = find_causes(rows)
        if not count:
            return []
        for (_, kind, critical, time, starts_at, baseline, tolerance), verdict, slot, value, position, causes in zip(
            changes[:count].tolist(),
            scored.verdicts[rows].tolist(),
            scored.slots[rows].tolist(),
            scored.values[rows].tolist(),
            scored.positions[rows].tolist(),
            all_causes,
            strict=True,
        ):
            score, expected, lower, upper, _, reason = verdict
            change, resolution = _KINDS[kind]
            displaced = score > 1 or abs(expected - baseline) > tolerance
            if tolerance and causes is None and (kind == RESUMED or (kind == RECOVERED and displaced)):
                # The model has learned the fault, so its verdict would contradict the line.
                expected, lower, upper = baseline, baseline - tolerance, baseline + tolerance
                score = abs(value - baseline) / tolerance
            alert = self._alert(change, resolution, critical, scored.keys[slot], time, starts_at)
            alert.value, alert.expected, alert.lower, alert.upper, alert.score = value, expected, lower, upper, score
            alert.causes, alert.position = causes, position
            if alert.resolution:
                alert.summary = summarise_ending(alert, baseline, tolerance)
            else:
                alert.summary = summarise(alert, "it reports again" if kind == RESUMED else self._rule.reasons[reason])
            alerts.append(alert)
        return alerts

    def note_stop(self, slots: Ids, keys: list[bytes]) -> list[Alert]:
        """Says once, of each open incident among these, that its data has stopped."""
        stopped = self.held["courses"]["stopped"]
        slots = self._open_among(slots[~stopped[slots]])
        stopped[slots] = True
        return self._describe(slots, keys, "updated", None, _STOPPED)

    def stopped(self) -> Ids:
        """The slots whose incident is open, and was last said to have no data."""
        return self._open_among(np.flatnonzero(self.held["courses"]["stopped"]).astype(np.int32))

    def end(self, slots: Ids, keys: list[bytes], resolution: Resolution, why: str) -> list[Alert]:
        """Resolves what is open among these, since no sample will."""
        alerts = self._describe(self._open_among(slots), keys, "resolved", resolution, why)
        phases = self.state["incidents"]["phase"]
        phases[slots] = np.minimum(phases[slots], CALM)
        return alerts

    def still_open(self, keys: list[bytes]) -> list[Alert]:
        slots = self._open_among(np.arange(len(keys), dtype=np.int32))
        stopped = self.held["courses"]["stopped"][slots]
        reporting = self._describe(slots[~stopped], keys, "started", None, "is still anomalous")
        return reporting + self._describe(slots[stopped], keys, "started", None, _STOPPED)

    def _open_among(self, slots: Ids) -> Ids:
        return slots.compress(self.state["incidents"]["phase"][slots] == FIRING)

    def _describe(
        self, slots: Ids, keys: list[bytes], change: Change, resolution: Resolution | None, words: str
    ) -> list[Alert]:
        alerts = []
        for slot, incident in zip(slots.tolist(), self.state["incidents"][slots], strict=True):
            times = float(incident["clock"]), float(incident["starts_at"])
            alert = self._alert(change, resolution, bool(incident["critical"]), keys[slot], *times)
            alert.summary = f"{alert.series.in_words()} {words}"
            alerts.append(alert)
        return alerts

    def _alert(
        self, change: Change, resolution: Resolution | None, critical: bool, key: bytes, time: float, starts_at: float
    ) -> Alert:
        rule, series = self._rule, Series.from_key(key)
        alert = Alert(change, _SEVERITIES[critical], rule.detector, series, time, starts_at, "")
        alert.added_labels, alert.annotations, alert.resolution = rule.labels, rule.annotations, resolution
        return alert
