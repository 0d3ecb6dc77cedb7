"""The recent past of every series that is scored."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from streamod.core.alert import Alert
from streamod.core.arrays import Floats, Ids, Records, State
from streamod.core.incident_states import has_stopped
from streamod.core.report import Report, Scored
from streamod.ui.buffers import ChartBuffers

SPARK_POINTS = 60
STOPPED = -2.0  # in place of the score of a series that stopped reporting during an incident


@dataclass
class _Detector:
    features: list[str]  # empty if it scores single metrics
    keys: list[bytes] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.state = State(buffers=(np.int32, (len(self.features) or 1,)), held=bool)


class DetectorScores(NamedTuple):
    """The latest scores of one detector's series."""

    detector: str
    keys: list[bytes]  # by slot
    slots: Ids  # of those that are held
    scores: Floats  # the highest of their latest samples; NaN while warming up


class Chart(NamedTuple):
    detector: str
    samples: int
    subplots: dict[str, Records]  # by feature; a single metric has the name ""; empty if the memory is used up
    features: int


class History:
    """One thread updates it while others read."""

    def __init__(self, budget: int) -> None:
        self._lock = threading.Lock()
        self._buffers = ChartBuffers(budget)
        self._detectors: dict[str, _Detector] = {}

    def update(self, reports: Sequence[Report]) -> None:
        for report in reports:
            with self._lock:
                for scored in report.scored:
                    self._record(scored)
                self._note_stopped(report.alerts)
                for name, slots in report.released.items():
                    self._release(name, slots)

    def latest_scores(self) -> list[DetectorScores]:
        latest_scores = []
        with self._lock:
            heads = self._buffers.heads
            for name, detector in self._detectors.items():
                slots = np.flatnonzero(detector.state["held"]).astype(np.int32)
                buffers = detector.state["buffers"][slots, 0]
                scores = np.fmax(heads["peak"][buffers], heads["previous_peak"][buffers])
                latest_scores.append(DetectorScores(name, detector.keys.copy(), slots, scores))
        return latest_scores

    def overview_row(self, name: str, slot: int) -> dict[str, Any]:
        """A series' latest values, or the latest scores of a row of features."""
        with self._lock:
            detector = self._detectors[name]
            buffer = int(detector.state["buffers"][slot, 0]) if slot < len(detector.state["buffers"]) else 0
            head, latest = self._buffers.heads[buffer], self._buffers.latest(buffer, SPARK_POINTS)
            return {
                "samples": int(head["count"]),
                "value": None if detector.features else float(head["value"]),
                "spark": latest["score" if detector.features else "high"].tolist(),
            }

    def chart(self, name: str, key: bytes, first: Sequence[str], most_subplots: int) -> Chart | None:
        """For a detector that scores nothing, such as `silence`, it returns another detector's chart.

        Of a row of features, those in `first` come first.
        """
        with self._lock:
            for each in sorted(self._detectors, key=name.__ne__):
                detector = self._detectors[each]
                with suppress(ValueError, IndexError):
                    if detector.state["held"][slot := detector.keys.index(key)]:
                        buffers = dict(
                            zip(detector.features or [""], detector.state["buffers"][slot].tolist(), strict=True)
                        )
                        return self._chart(each, buffers, first, most_subplots)
        return None

    def _chart(self, detector: str, buffers: dict[str, int], first: Sequence[str], most_subplots: int) -> Chart:
        chosen = [name for name in dict.fromkeys([*first, *buffers]) if name in buffers][:most_subplots]
        samples = int(self._buffers.heads["count"][buffers[chosen[0]]])
        points = {
            name: self._buffers.points(buffers[name]) for name in chosen if self._buffers.has_points(buffers[name])
        }
        return Chart(detector, samples, points, len(buffers))

    def _record(self, scored: Scored) -> None:
        names, values, usual = scored.features or ([], scored.values[:, None], scored.values[:, None])
        detector = self._detectors.get(scored.detector)
        if detector is None or detector.features != names:
            self._release(scored.detector, np.arange(len(detector.keys) if detector else 0, dtype=np.int32))
            detector = self._detectors[scored.detector] = _Detector(names)
        detector.keys, state = scored.keys, detector.state
        state.reserve(len(scored.keys))
        if not (held := state["held"].take(scored.slots)).all():
            new = np.flatnonzero(np.bincount(scored.slots[~held]))
            state["buffers"][new] = self._buffers.allocate(len(new) * state["buffers"].shape[1]).reshape(len(new), -1)
            state["held"][new] = True
        self._buffers.record(state["buffers"].take(scored.slots, axis=0), scored.times, values, usual, scored.verdicts)

    def _note_stopped(self, alerts: Sequence[Alert]) -> None:
        """Marks series that stopped reporting, whose last score would otherwise keep them at the top."""
        gone = [alert for alert in alerts if has_stopped(alert)]
        for name in {alert.detector for alert in gone} & self._detectors.keys():
            keys = {alert.series.key() for alert in gone if alert.detector == name}
            detector, heads = self._detectors[name], self._buffers.heads
            held = np.flatnonzero(detector.state["held"]).tolist()
            buffers = detector.state["buffers"][[slot for slot in held if detector.keys[slot] in keys]]
            heads["peak"][buffers] = heads["previous_peak"][buffers] = STOPPED

    def _release(self, name: str, slots: Ids) -> None:
        if detector := self._detectors.get(name):
            state = detector.state
            slots = np.unique(slots[slots < len(state["held"])])
            self._buffers.release(state["buffers"][slots[state["held"][slots]]].ravel())
            state.clear(slots)
