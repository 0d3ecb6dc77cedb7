"""Writes the report: its markup, styles, scripts and data in one file."""

import logging
from pathlib import Path
from string import Template

import orjson

from streamod.core.errors import StreamodError
from streamod.core.text import printable
from streamod.evaluation.report.contents import contents
from streamod.evaluation.result import Backtest
from streamod.ui.assets import STATIC, hash_source, plotly_script, security_policy

_OWN = Path(__file__).parent / "static"
_STYLES = [STATIC / "theme.css", STATIC / "layout.css"]
_SCRIPTS = [
    *(STATIC / name for name in ("text.js", "lists.js", "traces.js", "timeline.js", "chart.js", "problems.js")),
    *(_OWN / name for name in ("unpack.js", "overview.js", "report.js")),
]
log = logging.getLogger(__name__)


def write_report(backtest: Backtest, path: Path) -> None:
    style, script, plotly = _read(*_STYLES), _read(*_SCRIPTS), _read(plotly_script())
    # With no `<` in it, no label can end the element that holds the data.
    data = orjson.dumps(contents(backtest)).decode().replace("<", r"\u003c")
    policy = security_policy(f"{hash_source(plotly)} {hash_source(script)}", hash_source(style))
    parts = {"policy": policy, "style": style, "data": data, "plotly": plotly, "script": script}
    try:
        size = path.write_bytes(Template(_read(_OWN / "report.html")).substitute(parts).encode())
    except OSError as error:
        raise StreamodError(f"cannot write {path}: {error.strerror}") from None
    log.info("wrote %s (%.1f MB)", printable(str(path)), size / 1e6)


def _read(*paths: Path) -> str:
    return "\n".join(path.read_text("utf-8") for path in paths)
