"""Chooses what a report holds, within its limits."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamod.evaluation.as_json import summary
from streamod.evaluation.recorder import worst_incidents
from streamod.evaluation.report.packing import pack_chart, shares
from streamod.evaluation.result import Backtest, DetectorResult, FoundProblem, Incident, Trace
from streamod.ui import incidents as page
from streamod.ui.assets import MOST_SUBPLOTS
from streamod.ui.problems import ProblemEntry

MOST_CHARTS = 5_000
MOST_POINTS = 1_000_000  # of all charts together
MOST_PROBLEMS = 500
MOST_INCIDENTS = 10_000
MOST_WINDOWS = 200_000  # labelled ones, of all charts together
# Twenty bins up to the threshold of 1, and twenty from there to 100; the last also takes what lies beyond.
SCORE_EDGES = np.concatenate([np.linspace(0, 1, 21), np.geomspace(1, 100, 21)[1:]])


class _Candidate(NamedTuple):
    detector: str
    trace: Trace
    incidents: list[Incident]
    peak: float  # NaN if it never left warm-up

    @property
    def height(self) -> float:
        return self.peak if self.peak >= 0 else -1

    @property
    def interest(self) -> tuple[bool, bool, float]:
        return bool(self.incidents), bool(self.trace.windows), self.height

    @property
    def features(self) -> list[str]:
        """Those to chart, the most often blamed first."""
        blamed = Counter(incident.causes[0]["name"] for incident in self.incidents if incident.causes)
        return sorted(self.trace.features, key=lambda name: -blamed[name])[:MOST_SUBPLOTS]


def contents(backtest: Backtest) -> dict[str, Any]:
    incidents = [incident for result in backtest.detectors for incident in result.incidents]
    shown = {each.worst.id: page.Incident(each.worst, each.resolved_at, each.resolution, "") for each in incidents}
    problems = [_entry(problem, shown) for problem in backtest.problems.worst][:MOST_PROBLEMS]  # all mark incidents
    suspected = {incident.alert.series.key() for problem in problems for incident in problem.charted()}
    candidates = [each for result in backtest.detectors for each in _candidates(result)]
    chosen = heapq.nlargest(MOST_CHARTS, candidates, lambda each: (each.trace.series.key() in suspected, each.interest))
    listed = worst_incidents(incidents, MOST_INCIDENTS)
    return summary(backtest) | {
        "problems": [problem.details() for problem in problems],
        "listed": [shown[each.worst.id].shown() | {"labelled": each.labelled} for each in listed],
        "charts": _charts(sorted(chosen, key=lambda each: -each.height)),
        "chartable": len(candidates),
        "edges": SCORE_EDGES.tolist(),
        "distributions": {result.name: _distribution(result.traces) for result in backtest.detectors if result.traces},
    }


def _candidates(result: DetectorResult) -> list[_Candidate]:
    incidents = defaultdict[bytes, list[Incident]](list)
    for incident in result.incidents:
        incidents[incident.series.key()].append(incident)
    return [
        _Candidate(result.name, trace, incidents[trace.series.key()], float(np.fmax.reduce(trace.scores)))
        for trace in result.traces
    ]


def _charts(chosen: Sequence[_Candidate]) -> list[dict[str, Any]]:
    subplots = np.array([len(each.features) or 1 for each in chosen], np.int64)
    points = shares(np.array([len(each.trace.times) for each in chosen], np.int64) * subplots, MOST_POINTS) // subplots
    windows = shares(np.array([len(each.trace.windows) for each in chosen], np.int64), MOST_WINDOWS)
    return [
        {
            "detector": each.detector,
            "series": each.trace.series.key().decode(),
            "score": each.peak,
            "samples": len(each.trace.times),
            "features": len(each.trace.features),
            "incidents": len(each.incidents),
            "severity": max((one.severity for one in each.incidents), key="critical".__eq__, default=None),
            "labels": _joined(each.trace, most_windows),
        }
        | pack_chart(each.trace, each.features, most_points)
        for each, most_points, most_windows in zip(chosen, points.tolist(), windows.tolist(), strict=True)
    ]


def _joined(trace: Trace, most: int) -> list[list[float]]:
    """Its labelled windows. If they are too many, those that lie closest are joined."""
    if len(trace.windows) <= most:
        return [list(window) for window in trace.windows]
    starts, ends = np.array(sorted(trace.windows)).T
    ends = np.maximum.accumulate(ends)
    cuts = np.sort(np.argsort(ends[:-1] - starts[1:])[: most - 1])
    joined: list[list[float]] = np.column_stack([starts[np.append(0, cuts + 1)], ends[np.append(cuts, -1)]]).tolist()
    return joined


def _entry(problem: FoundProblem, incidents: dict[str, page.Incident]) -> ProblemEntry:
    """Also tells its incidents that they belong to it."""
    entry = ProblemEntry(problem.fired, problem.last)
    entry.follow(problem.last, incidents)
    for id_ in problem.incidents:
        entry.join(incidents.get(id_))
    return entry


def _distribution(traces: Sequence[Trace]) -> list[int]:
    """A bin includes its upper edge, as a score of exactly 1 is normal."""
    scores = np.concatenate([trace.scores for trace in traces])
    bins = np.searchsorted(SCORE_EDGES[1:-1], scores[~np.isnan(scores)])
    counts: list[int] = np.bincount(bins, minlength=len(SCORE_EDGES) - 1).tolist()
    return counts
