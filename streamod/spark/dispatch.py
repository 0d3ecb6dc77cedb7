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
from streamod.spark.results import BucketSummary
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
        self.totals = RunTotals(self.status)
        self.totals.expect([source.name for source in config.sources], [each.name for each in config.detectors])
        self.sinks = SinkGroup(self.status, stopping)
        self._source = config.sources[0].name
        self._outages = Outages(saved.get("outages", {}))
        self._committed = False
        self._log_limit = LogRateLimit()
        self._series: dict[int, int] = {}  # by bucket
        self._diagnostics: dict[int, list[str]] = {}  # by detector; empty once it has worked in any bucket
        self.sinks.restore(saved.get("sinks", {}))
        self.sinks.connect(config.sinks, live)

    @property
    def diagnostics(self) -> list[str]:
        return [diagnostic for diagnostics in self._diagnostics.values() for diagnostic in diagnostics]

    def send(self, summaries: Sequence[BucketSummary]) -> None:
        """Takes one micro-batch."""
        totals: dict[str, Counts] = {}
        summaries = sorted(summaries, key=attrgetter("series", "bucket"))
        for summary in summaries:
            if summary.error:
                raise summary.error
            self._series[summary.bucket] = summary.series
            for source, counts in summary.counts.items():
                totals.setdefault(source, Counts()).add(counts)
            for index, diagnostics in enumerate(summary.diagnostics):
                self._diagnostics[index] = self._diagnostics.get(index, diagnostics) and diagnostics
        self.status.series = sum(self._series.values())
        for warning in dict.fromkeys(warning for summary in summaries for warning in summary.warnings):
            if self._log_limit.take("warning"):
                log.warning("%s", printable(warning))
        for source, counts in totals.items():
            self.totals.count(source, Report(counts.accepted, counts.rejections()))
        if summaries and not self._committed:
            self.sinks.commit(lambda: [alert for summary in summaries for alert in summary.carried_over])
            self._committed = True
        report = Report(alerts=list(filter(self._outages.is_news, _interleaved(summaries))))
        self.sinks.offer(report)
        self.totals.count(self._source, report)

    def save(self, closed: bool = False) -> dict[str, Any]:
        """Returns the alerts still to be delivered or renewed, once the sinks have had all that was sent."""
        sinks = self.sinks.saved() if closed else self.sinks.request_state()()
        return {"sinks": sinks, "outages": self._outages.saved}


def _interleaved(summaries: Sequence[BucketSummary]) -> Iterable[Alert]:
    """Merges the buckets' alerts by time, and keeps each bucket's own order."""
    return heapq.merge(*(summary.alerts for summary in summaries), key=attrgetter("time"))
