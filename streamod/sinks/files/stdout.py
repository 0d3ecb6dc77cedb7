"""Alert lines on standard output: JSON for a program, words and colour for a person."""

import os
import sys
from collections.abc import Sequence
from operator import attrgetter
from typing import Literal

import click

from streamod.core.alert import Alert, format_time
from streamod.core.errors import StreamodError
from streamod.core.incident_states import state_of
from streamod.core.report import Report
from streamod.core.status import Status
from streamod.core.text import printable
from streamod.sinks.base import Sink, SinkSettings
from streamod.sinks.files.lines import json_line, write_lines

_COLOURS = {"warning": "yellow", "critical": "red", "ended": "blue", "resolved": "green"}


class StdoutSettings(SinkSettings):
    """One JSON object for each alert on a pipe, or a readable line on a terminal."""

    send: Literal["problems", "incidents"] = "incidents"
    """Whether to write problems, or every incident."""

    def destinations(self) -> list[str]:
        return ["stdout"]

    def open(self, status: Status) -> Sink:
        return Stdout(self.send)


class Stdout(Sink):
    ends_with_reader = True

    def __init__(self, send: str = "incidents") -> None:
        self._lines = attrgetter("problems" if send == "problems" else "alerts")
        if sys.stdout is None:
            raise StreamodError("standard output is closed, so alerts cannot be written to it")
        self._descriptor = sys.stdout.fileno()
        self._format = _readable if os.isatty(self._descriptor) else json_line

    def send(self, reports: Sequence[Report]) -> None:
        lines = [self._format(alert) for report in reports for alert in self._lines(report)]
        for count in write_lines(self._descriptor, lines):
            self.alerts_written += count


def _readable(alert: Alert) -> bytes:
    state = state_of(alert.status, alert.severity, alert.resolution)
    time = click.style(format_time(alert.time)[:19].replace("T", " ") + "Z", dim=True)
    badge = click.style(f"{state.upper():8}", fg=_COLOURS[state], bold=True)
    score = f", score {alert.score:.3g}" if alert.score > 1 else ""
    how = f", {alert.resolution}" if alert.resolution else ""
    text = f"{time}  {badge}  {printable(alert.summary)}  {click.style(f'[{alert.detector}{score}{how}]', dim=True)}\n"
    return (click.unstyle(text) if os.environ.get("NO_COLOR") else text).encode()
