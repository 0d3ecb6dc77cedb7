"""Reads the file of `streamod explain` as `streamod run` would."""

from pathlib import Path
from typing import Any

from streamod.api.keys import config_of
from streamod.api.peers import Peers, SampleIndex
from streamod.config.arguments import Arguments, config_from
from streamod.core.errors import ConfigError, InputError
from streamod.core.report import Report
from streamod.core.status import Status
from streamod.runtime.totals import RunTotals
from streamod.sources.file.source import FileSettings


def read_peers(
    file: Path, row: int | None, at: str | None, match: str, source: dict[str, Any], config: Path | None
) -> Peers:
    (settings,) = config_from(Arguments(config, [file], source, only_reads=True)).sources
    if not isinstance(settings, FileSettings):
        raise ConfigError("explain reads a file; save the input as one first")
    selector = config_of({"type": "zscore", "match": match}, {}).detectors[0].match
    survey = SampleIndex(settings.open().read(as_written=True), selector)
    faults = [each for each in survey.rejections if each.reason != "missing_value"]
    RunTotals(Status()).count("file", Report(rejections=faults))
    if row is not None and any(each.reason == "line_too_long" for each in faults):
        raise InputError("the rows cannot be counted past a line that is too long; choose the row with --at")
    return survey.peers(survey.row_at(str(at), settings) if row is None else row)
