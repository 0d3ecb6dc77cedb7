"""Forms problems in one place from what all buckets found, since a problem's incidents may lie in any of them."""

import heapq
import json
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

from streamod.alerting.problems.stage import Problems
from streamod.config.model import Config
from streamod.core.report import Report
from streamod.spark.results import BucketSummary
from streamod.spark.silence import Outages


class FleetProblems:
    """Spark runs its last micro-batch again after a crash, so the state from before that one is kept too."""

    stage: Problems

    def __init__(self, config: Config, saved: Mapping[str, Any]) -> None:
        """`saved` is the driver's state, which holds what `save` gave."""
        self._settings = config.problems
        self._budgeted = {detector.name for detector in config.detectors if detector.budgeted}
        first = json.dumps({"outages": saved.get("outages", {}), "stage": None})
        self._last = dict(saved.get("problems") or {"batch": None, "before": first, "after": first})
        self._restore(self._last["after"])

    def rewind(self, batch: int) -> None:
        """Undoes the micro-batch with this number, if it has been taken."""
        if batch == self._last["batch"]:
            self._last |= {"batch": None, "after": self._last["before"]}
            self._restore(self._last["before"])

    def take(self, summaries: Iterable[BucketSummary], batch: int) -> Report:
        """Returns the micro-batch's alerts in time order, and the problems that they make."""
        self.rewind(batch)
        summaries = sorted(summaries, key=attrgetter("series", "bucket"))
        alerts = heapq.merge(*(summary.alerts for summary in summaries), key=attrgetter("time"))
        report = Report(alerts=list(filter(self._outages.is_news, alerts)))
        evidence = [each for summary in summaries for each in summary.evidence]
        if report.alerts or evidence:
            self.stage.take(formed := Report(evidence=evidence))  # first: the alerts may end its incidents
            report.problems, report.joined = formed.problems, formed.joined
            self.stage.finish(report)
            # As text, because it holds infinities and NaN, which the driver's JSON would turn into null.
            after = json.dumps({"outages": self._outages.saved, "stage": self.stage.save()})
            self._last = {"batch": batch, "before": self._last["after"], "after": after}
        return report

    def save(self) -> dict[str, Any]:
        return {"problems": dict(self._last)}

    def _restore(self, text: str) -> None:
        saved = json.loads(text)
        self._outages, self.stage = Outages(saved["outages"]), Problems(self._settings, self._budgeted)
        if saved["stage"]:
            self.stage.restore(saved["stage"])
