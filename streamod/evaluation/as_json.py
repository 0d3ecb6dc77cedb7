"""A backtest's figures, for programs to read."""

from typing import Any

from streamod.core.alert import format_time
from streamod.core.series import Series
from streamod.evaluation.measures import EventCounts
from streamod.evaluation.result import Backtest, DetectorResult, Measures


def summary(backtest: Backtest) -> dict[str, Any]:
    """A figure that does not apply is NaN, which orjson writes as null."""
    return {
        "problems_per_day": backtest.problems_per_day,
        "problem_count": backtest.problems.total,
        "incidents_held_back": backtest.problems.held_back,
        "inputs": backtest.inputs,
        "complete": backtest.complete,
        "start": format_time(backtest.start),
        "end": format_time(backtest.end),
        "days": backtest.days,
        "samples": backtest.samples,
        "series": backtest.series,
        "rejected": backtest.rejected,
        "detectors": [_detector(result) for result in backtest.detectors],
    }


def _detector(result: DetectorResult) -> dict[str, Any]:
    return {
        "name": result.name,
        "type": result.type,
        "series": result.series,
        "scored": result.scored,
        "incidents": result.incident_count,
        "critical_incidents": result.critical_count,
        "resolutions": result.resolutions,
        "alerts_per_day": result.alerts_per_day,
        **(_measures(result.measures) if result.measures else {}),
        "noisiest": [_series(each.series) | {"incidents": each.incidents} for each in result.noisiest],
        "top_samples": [
            _series(series) | {"time": format_time(time), "value": value, "expected": expected, "score": score}
            for series, time, value, expected, score in result.top_samples
        ],
    }


def _measures(measures: Measures) -> dict[str, Any]:
    return _events(measures.events) | {
        "time_to_detect": measures.time_to_detect,
        "roc_auc": measures.roc_auc,
        "average_precision": measures.average_precision,
        "nab_score": measures.nab_score,
        "critical_only": _events(measures.critical_events),
    }


def _events(counts: EventCounts) -> dict[str, Any]:
    return {name: getattr(counts, name) for name in ("found", "missed", "false", "precision", "recall", "f1")}


def _series(series: Series) -> dict[str, Any]:
    return {"name": series.name, "labels": series.labels}
