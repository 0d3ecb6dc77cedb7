"""Serves the live page and the JSON that it polls."""

import asyncio
import heapq
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import orjson
from aiohttp import web

from streamod.core.report import Report
from streamod.core.status import Status
from streamod.ui.assets import MOST_SUBPLOTS, STATIC, plotly_script, security_policy
from streamod.ui.health import health
from streamod.ui.history import Chart, History
from streamod.ui.incident_log import IncidentLog
from streamod.ui.incidents import Incident, urgency
from streamod.ui.ranking import rank

LISTED_SERIES = 100
LISTED_INCIDENTS = LISTED_PROBLEMS = 100  # open ones, and as many that have ended
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
Query = Mapping[str, str]


class LivePage:
    def __init__(self, status: Status, chart_memory: int) -> None:
        self.incidents = IncidentLog()
        self._status = status
        self._history = History(chart_memory)
        self._one_at_a_time = asyncio.Lock()  # however many people look, they take one core at most

    def update(self, reports: Sequence[Report]) -> None:
        self._history.update(reports)
        for report in reports:
            self.incidents.follow(report.alerts, report.problems, report.joined)

    def routes(self) -> list[web.RouteDef]:
        files = {f"/static/{path.name}": path for path in [*STATIC.iterdir(), plotly_script()]}
        files["/"] = files.pop("/static/index.html")
        answers = {"/api/overview": self._overview, "/api/chart": self._chart, "/api/problem": self._problem}
        return [
            *(web.get(url, partial(_send_file, path)) for url, path in files.items()),
            *(web.get(url, partial(self._send_json, answer)) for url, answer in answers.items()),
        ]

    async def _send_json(self, answer: Callable[[Query], Any], request: web.Request) -> web.StreamResponse:
        async with self._one_at_a_time:
            body = await asyncio.to_thread(lambda: orjson.dumps(answer(request.query)))
        return web.Response(body=body, content_type="application/json", headers=_HEADERS)

    def _overview(self, query: Query) -> dict[str, Any]:
        status, firing = self._status, self.incidents.firing()
        ranking = rank(self._history.latest_scores(), firing, query.get("search", ""), LISTED_SERIES)
        listed = heapq.nlargest(LISTED_INCIDENTS, firing.values(), key=lambda each: urgency(each.alert))
        return {
            "now": time.time(),
            "notice": status.notice,
            "ready": status.ready,
            "series": status.series,
            "samples": sum(dict(status.samples).values()),
            "warmingUp": ranking.warming_up,
            "matching": ranking.matching,
            "openProblems": len(self.incidents.open_problems()),
            "problems": self.incidents.listed_problems(LISTED_PROBLEMS),
            "open": len(firing),
            "incidents": [each.shown() for each in listed + self.incidents.recent()[:LISTED_INCIDENTS]],
            "ranked": [
                {"detector": detector, "series": key.decode(), "score": score}
                | {"severity": _severity(firing.get((detector, key)))}
                | self._history.overview_row(detector, slot)
                for detector, slot, key, score in ranking.top
            ],
            "health": health(status),
        }

    def _chart(self, query: Query) -> dict[str, Any]:
        detector, key = query.get("detector", ""), query.get("series", "").encode(errors="replace")
        incidents = self.incidents.of_series(key)
        causes = [cause["name"] for incident in incidents for cause in incident.alert.causes or ()]
        answer: dict[str, Any] = {"incidents": [each.shown() for each in incidents], "subplots": []}
        if chart := self._history.chart(detector, key, causes, MOST_SUBPLOTS):
            answer |= {"detector": chart.detector, "samples": chart.samples, "features": chart.features}
            answer["outOfMemory"] = not chart.subplots
            answer["subplots"] = _subplots(chart)
        return answer

    def _problem(self, query: Query) -> dict[str, Any]:
        """Each subplot names the incident that it is for. Of a row of features, it shows the first cause."""
        problem, subplots, samples = self.incidents.problem(query.get("problem", "")), [], 0
        for incident in problem["charted"] if problem else ():
            causes = [cause["name"] for cause in incident["causes"]]
            if chart := self._history.chart(incident["detector"], incident["series"].encode(), causes, 1):
                subplots += [each | {"incident": incident} for each in _subplots(chart)]
                samples += chart.samples
        return {"problem": problem, "subplots": subplots, "samples": samples}


def _subplots(chart: Chart) -> list[dict[str, Any]]:
    return [
        {"name": name, "points": {field: points[field].tolist() for field in points.dtype.names or ()}}
        for name, points in chart.subplots.items()
    ]


async def _send_file(path: Path, request: web.Request) -> web.StreamResponse:
    policy = security_policy("'self'", "'self'") + "; connect-src 'self'; frame-ancestors 'none'"
    return web.FileResponse(path, headers=_HEADERS | {"Content-Security-Policy": policy})


def _severity(incident: Incident | None) -> str | None:
    return incident.alert.severity if incident else None
