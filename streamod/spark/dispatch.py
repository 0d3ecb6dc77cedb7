"""Passes what the buckets found to the sinks, on the driver."""

import heapq
import logging
import threading
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from streamod.config.model import Config
from streamod.core.alert import Alert
from streamod.core.errors import ConfigError
from streamod.core.report import Report
from streamod.core.status import Status
from streamod.core.text import printable
from streamod.runtime.sink_group import SinkGroup
from streamod.runtime.totals import LogRateLimit, RunTotals
from streamod.spark.results import Digest
from streamod.spark.shuffle import Counts
from streamod.spark.silence import Outages

log = logging.getLogger(__name__)


def require_no_scores(config: Config) -> None:
    for index, sink in enumerate(config.sinks):
        if sink.type == "scores":
            raise ConfigError(
                f"sinks[{index}]: only alerts reach the driver; for scores, use streamod.spark.detect(output='scores')"
            )


class Dispatch:
    def __init__(self, config: Config, saved: dict[str, Any], stopping: threading.Event, live: bool) -> None:
        self.status = Status(keeps_state=True, notice="On Spark, only alerts and totals reach this page.")
        self.tally = RunTotals(self.status)
        self.tally.expect([source.name for source in config.sources], [each.name for each in config.detectors])
        self.outlets = SinkGroup(self.status, stopping)
        self._source = config.sources[0].name
        self._outages = Outages(saved.get("outages", {}))
        self._settled = False
        self._allowance = LogRateLimit()
        self._series: dict[int, int] = {}  # by bucket
        self._doubts: dict[int, list[str]] = {}  # by detector; empty once it has worked in any bucket
        self.outlets.restore(saved.get("sinks", {}))
        self.outlets.connect(config.sinks, live)

    @property
    def diagnostics(self) -> list[str]:
        return [doubt for diagnostics in self._doubts.values() for doubt in diagnostics]

    def send(self, digests: Sequence[Digest]) -> None:
        """Takes one micro-batch."""
        totals: dict[str, Counts] = {}
        digests = sorted(digests, key=attrgetter("series", "bucket"))
        for digest in digests:
            if digest.refusal:
                raise digest.refusal
            self._series[digest.bucket] = digest.series
            for source, counts in digest.counts.items():
                totals.setdefault(source, Counts()).add(counts)
            for index, diagnostics in enumerate(digest.diagnostics):
                self._doubts[index] = self._doubts.get(index, diagnostics) and diagnostics
        self.status.series = sum(self._series.values())
        for warning in dict.fromkeys(warning for digest in digests for warning in digest.warnings):
            if self._allowance.take("warning"):
                log.warning("%s", printable(warning))
        for source, counts in totals.items():
            self.tally.count(source, Report(counts.accepted, counts.rejections()))
        if digests and not self._settled:
            self.outlets.settle(lambda: [alert for digest in digests for alert in digest.carried_over])
            self._settled = True
        report = Report(alerts=list(filter(self._outages.is_news, _interleaved(digests))))
        self.outlets.offer(report)
        self.tally.count(self._source, report)

    def save(self, closed: bool = False) -> dict[str, Any]:
        """What is still to be delivered or renewed, once the sinks have had everything that was sent."""
        sinks = self.outlets.saved() if closed else self.outlets.ask_for_state()()
        return {"sinks": sinks, "outages": self._outages.saved}


def _interleaved(digests: Sequence[Digest]) -> Iterable[Alert]:
    """By time, as far as that keeps each bucket's own order."""
    return heapq.merge(*(digest.alerts for digest in digests), key=attrgetter("time"))
