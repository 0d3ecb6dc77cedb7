"""Alert lines, appended to a file."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from streamod.core.report import Report
from streamod.core.settings import LocalPath
from streamod.core.status import Status
from streamod.sinks.base import AlertSinkSettings, Send, Sink, open_to_append
from streamod.sinks.files.lines import json_line, write_lines


class AlertFileSettings(AlertSinkSettings):
    """Appends one JSON object for each alert to a file."""

    path: LocalPath
    """The file. It may be rotated at any time."""

    @property
    def lines(self) -> Send:
        return self.send or "incidents"

    def destinations(self) -> list[str]:
        return [str(self.path.absolute())]

    def open(self, status: Status) -> Sink:
        return AlertFile(self.path)


class AlertFile(Sink):
    def __init__(self, path: Path) -> None:
        self._path = path
        self.description = f"appending alerts to {path}"
        open_to_append(path).close()

    def send(self, reports: Sequence[Report]) -> None:
        lines = [json_line(alert) for report in reports for alert in report.alerts]
        with open_to_append(self._path) as file:  # anew each time, to follow a rotation
            file.write(self._missing_line_end())
            for count in write_lines(file.fileno(), lines):
                self.alerts_written += count

    def _missing_line_end(self) -> bytes:
        """Returns a newline if a crash left half a line, which would corrupt the next one."""
        if not self._path.is_file():
            return b""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return b"" if file.read(1) == b"\n" else b"\n"
        return b""
