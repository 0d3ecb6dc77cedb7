"""The JSON of `streamod backtest`, whose lines wait on disk until the figures that lead it are known."""

import shutil
import sys
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

import orjson

from streamod.core.errors import StreamodError
from streamod.core.report import Report
from streamod.evaluation.as_json import summary
from streamod.evaluation.result import Backtest

_IN_MEMORY_BYTES = 4 << 20


class AlertSpool(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._files = {
            key: self.enter_context(SpooledTemporaryFile(_IN_MEMORY_BYTES))  # noqa: SIM115
            for key in ("problems", "alerts")
        }

    def add(self, report: Report) -> None:
        try:
            for key, file in self._files.items():
                file.write(b"".join(b",\n    " + orjson.dumps(each.line()) for each in getattr(report, key)))
        except OSError as error:
            raise StreamodError(f"the alerts do not fit into a temporary file: {error.strerror}") from None

    def print_with(self, backtest: Backtest) -> None:
        out = sys.stdout.buffer
        out.write(orjson.dumps(summary(backtest), option=orjson.OPT_INDENT_2).removesuffix(b"\n}"))
        for key, file in self._files.items():
            out.write(f',\n  "{key}": ['.encode())
            file.seek(1)  # past the first comma
            shutil.copyfileobj(file, out)
            out.write(b"\n  ]")
        out.write(b"\n}\n")
        out.flush()
