"""`silence` for a source that is spread over buckets."""

import math
from typing import Any

import numpy as np

from streamod.core.alert import Alert
from streamod.core.arrays import Floats, Ids, Record
from streamod.core.report import Report
from streamod.detectors.silence.detector import Silence, SilenceSettings
from streamod.detectors.silence.gaps import Gap, HeardSource, grace_of

STEPS_PER_PATIENCE = 4
_REMEMBERED = 64  # times at which a source sent samples before this micro-batch


class SharedSilence(Silence):
    """Judges a source by all its samples, so that a bucket whose few hosts are down does not blame the source."""

    fewest_for_outage = 1

    def __init__(self, settings: SilenceSettings) -> None:
        super().__init__(settings)
        self._heard: dict[int, Floats] = {}  # by the source's number

    def overhear(self, name: str, times: Floats, now: float | None, report: Report) -> None:
        """Takes the times at which a source sent samples in this micro-batch, ahead of the bucket's own samples."""
        source = self._source(name)
        self._heard[source.number] = np.union1d(self._heard.get(source.number, times), times)
        self._hear(source, float(times[0]), now, 0, report)

    def tick(self, source: str, now: float, stale: Ids, report: Report) -> None:
        if (number := self._source(source).number) in self._heard:
            self.recent["sources"][number]["time"] = self._heard[number][-1]
        super().tick(source, now, stale, report)

    def save_json(self) -> Any:
        saved_json = super().save_json()
        for name, source in self._sources.items():
            heard = self._heard.get(source.number, np.empty(0))[-_REMEMBERED:]
            saved_json["sources"][name] |= {"listening_since": source.listening_since, "heard": heard.tolist()}
        return saved_json

    def restore_json(self, saved_json: Any) -> None:
        super().restore_json(saved_json)
        for name, source in self._sources.items():
            source.listening_since = saved_json["sources"][name]["listening_since"]
            if heard := saved_json["sources"][name]["heard"]:
                self._heard[source.number] = np.array(heard)

    def _on_return(self, source: HeardSource, found: Record, slot: int, time: float, position: int) -> list[Alert]:
        alerts, since, patience = [], float(found["since"]), float(found["patience"])
        heard = self._heard.get(source.number, np.empty(0))
        back = int(np.searchsorted(heard, since + grace_of(found)))
        if not found["firing"] and 0 < back < len(heard) and heard[back] - since > patience:
            outage = Gap(source.series, float(heard[back - 1]), patience, float(heard[back]))
            if not source.outage or source.outage.until < outage.until:
                source.outage = outage
                alerts = [self._alert(change, outage, outage.until, position) for change in ("started", "resolved")]
        found["source_time"] = math.inf  # the bucket's own samples say nothing about the source
        return alerts + super()._on_return(source, found, slot, time, position)


class Outages:
    """Every bucket reports a source that goes quiet. This passes on the first of each change."""

    def __init__(self, saved: dict[str, list[float | None]]) -> None:
        self.saved = saved  # for each detector and source: when its last outage began, and ended

    def is_news(self, alert: Alert) -> bool:
        if not (alert.about_silence and alert.series.name == "source" and list(alert.series.labels) == ["source"]):
            return True
        subject = f"{alert.detector}\n{alert.series.labels['source']}"
        began, ended = self.saved.get(subject, (None, -math.inf))
        if alert.change == "started" and ended is not None and alert.starts_at > ended:
            self.saved[subject] = [alert.starts_at, None]
            return True
        if alert.change == "resolved" and ended is None and began is not None:
            alert.starts_at, alert.time = began, max(alert.time, began)  # buckets may differ in their patience
            self.saved[subject] = [began, alert.time]
            return True
        return False
