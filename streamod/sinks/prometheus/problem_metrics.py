"""Open and recent problems, as Prometheus metrics."""

import threading
import time
from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamod.core.problem import Problem
from streamod.sinks.label_names import exported_labels
from streamod.sinks.prometheus.store import HOLD_SECONDS, SHOW_RESOLVED_SECONDS

_RESERVED = ("problem", "severity", "le", "quantile", "alertname")


class _Shown(NamedTuple):
    line: Problem  # the latest that fired
    since: float  # by `time.monotonic`
    until: float = inf


class ProblemMetrics(Collector):
    """One thread updates it while others read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shown: dict[str, _Shown] = {}
        self._pruned_at = -inf

    def update(self, lines: Iterable[Problem]) -> None:
        with self._lock:
            now = time.monotonic()
            for line in lines:
                known = self._shown.get(line.id)
                if line.status == "firing":
                    self._shown[line.id] = _Shown(line, known.since if known else now)
                elif known:
                    self._shown[line.id] = known._replace(until=max(now, known.since + HOLD_SECONDS))
            if now > self._pruned_at + HOLD_SECONDS:
                self._shown = {
                    id_: each for id_, each in self._shown.items() if now < each.until + SHOW_RESOLVED_SECONDS
                }
                self._pruned_at = now

    def collect(self) -> Iterator[Metric]:
        firing = GaugeMetricFamily("streamod_problem_firing", "1 while a problem is open, or began a moment ago.")
        info = GaugeMetricFamily("streamod_problem_info", "The summary and first suspect of a firing problem.")
        self.update(())
        with self._lock:
            now, shown = time.monotonic(), list(self._shown.values())
        for line, _, until in shown:
            labels = {"problem": line.id, "severity": line.severity}
            firing.add_sample(firing.name, labels | exported_labels(line.opening_labels, _RESERVED), now < until)
            if now < until:
                about = {"detector": line.detector, "metric": line.series.name, "summary": line.summary}
                info.add_sample(info.name, labels | about, 1)
        yield from (firing, info)
