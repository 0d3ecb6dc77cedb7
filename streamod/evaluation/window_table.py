"""Reads a file of labelled windows into rows of text, however it was saved."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import orjson
import polars as pl

from streamod.core.errors import ConfigError, InputError
from streamod.core.text import excerpt
from streamod.formats.csv.layout import MOST_TITLE_LINES, SEPARATORS
from streamod.formats.encoding import KEEP_BYTES
from streamod.formats.table.cells import texts, tidy
from streamod.formats.table.columns import LABEL_OBJECTS, TIME_FIELDS
from streamod.sources.file_bytes import starts_as_parquet, utf8_blocks

MAX_BYTES = 64 << 20
START, END, SERIES = "start", "end", "series"
DAYS = {START: "start day", END: "end day"}  # for a date that has a column of its own, beside the time of day
_SUBJECT = r"((window|incident|anomaly|outage|alert|event|time|date)[ _.-]?)?"
_ENDING = r"([ _.-]?(s?[ _-]?at|on|time|timestamp|date|datetime|day|ts))?([ _]utc)?( ?\(.*\))?"
# A tracker's export may have several of these. The first is nearest to when the anomaly itself began or ended.
_WORDS = {
    START: ("start|started|begin|began|from|since", "occurred|detected|fired|triggered", "opened|created|reported"),
    END: ("end|ended|stop|stopped|finish|finished|to|until", "recovered|restored|cleared", "resolved|fixed", "closed"),
}
_NAMES = {role: [re.compile(f"{_SUBJECT}({words}){_ENDING}") for words in ranks] for role, ranks in _WORDS.items()}
_NAMES[START].append(re.compile("|".join([*map(re.escape, TIME_FIELDS), "day", "month"])))  # a lone time
_DAY_NAME = re.compile(r"(date|day)(?![ _-]?time)")
_FENCE_OR_COMMENT = re.compile(r"^(```|//)[^\r\n]*", re.MULTILINE)
_TIME_LIKE = re.compile(r"\d+([.,]\d+)?|\d.*[-/.:].*\d\w*")


class Row(NamedTuple):
    place: str
    cells: dict[str, str]  # with the columns for the window's ends renamed to START and END


def read_rows(path: Path) -> list[Row]:
    try:
        if path.is_file() and starts_as_parquet(path):
            return list(_parquet_rows(path))
        text = _FENCE_OR_COMMENT.sub("", _text(path))
        return list(_json_rows(text, path) if re.match(r'\s*(\{|\[\s*[\[\]{"\d])', text) else _csv_rows(text, path))
    except InputError as error:
        raise ConfigError(str(error)) from None
    except (OSError, EOFError, csv.Error, pl.exceptions.PolarsError) as error:
        raise ConfigError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _text(path: Path) -> str:
    data = bytearray()
    for block in utf8_blocks(path, Event()):
        data += block
        if len(data) > MAX_BYTES:
            raise _too_large(path)
    return data.decode("utf-8-sig", errors=KEEP_BYTES)


def _too_large(path: Path) -> ConfigError:
    return ConfigError(f"{path}: larger than {MAX_BYTES >> 20} MiB; for labels in the input, name their column")


def _renamed(header: list[str]) -> list[str]:
    return list(_with_roles(tuple(header)))


@lru_cache(64)
def _with_roles(header: tuple[str, ...]) -> list[str]:
    names = [tidy(name.strip().lstrip("#")) for name in header]
    for role, forms in _NAMES.items():
        ranks = ([at for at, name in enumerate(names) if form.fullmatch(name.lower())] for form in forms)
        if found := next(filter(None, ranks), None):
            found.sort(key=lambda at: bool(_DAY_NAME.search(names[at].lower())))
            if len(found) > 1 and _DAY_NAME.search(names[found[-1]].lower()):
                names[found[-1]] = DAYS[role]
            names[found[0]] = role
    return names


def _csv_rows(text: str, path: Path) -> Iterator[Row]:
    lines = list(io.StringIO(text, newline=None))
    separator, skip, names = _layout(lines[:MOST_TITLE_LINES], path)
    reader = csv.reader(lines[skip:], delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells, place = [tidy(cell.strip()) for cell in row], f"{path} line {skip + reader.line_num}"
        if any(cells) and not cells[0].startswith("#") and _renamed(cells) != names:
            if any(cells[len(names) :]):
                raise ConfigError(f"{place}: more than {len(names)} fields; quote a cell that holds {separator!r}")
            yield Row(place, dict(zip(names, cells, strict=False)))


def _layout(lines: list[str], path: Path) -> tuple[str, int, list[str]]:
    """The separator, the lines above the windows, and the columns' names."""
    splits = [
        (separator, number, next(csv.reader([line.strip("\n")], delimiter=separator, skipinitialspace=True), []))
        for number, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    headers = [(separator, number + 1, _renamed(cells)) for separator, number, cells in splits]
    if headers := [each for each in headers if START in each[2] and (each[0] != " " or END in each[2])]:
        return max(headers, key=lambda each: (END in each[2], each[0] != " ", each[1], len(each[2])))
    for separator, number, cells in splits:
        if len(cells) == 2 and all(_TIME_LIKE.fullmatch(cell.strip()) for cell in cells) and separator != " ":
            return separator, number, [START, END]
    if not any(map(str.strip, lines)):
        raise ConfigError(f"{path}: the file is empty")
    raise ConfigError(f"{path}: found no columns called 'start' and 'end'; the text begins {excerpt(lines[0].strip())}")


def _parquet_rows(path: Path) -> Iterator[Row]:
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    frame = pl.read_parquet(path.read_bytes())
    rows = pl.int_range(frame.height, eager=True).to_numpy()
    for number, cells in enumerate(zip(*(texts(column, rows) for column in frame), strict=True)):
        yield Row(f"{path} row {number}", dict(zip(_renamed(frame.columns), cells, strict=True)))


def _json_rows(text: str, path: Path) -> Iterator[Row]:
    """A list of windows or one on each line; or, as NAB has it, a list for each series."""
    try:
        data = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        try:
            data = [orjson.loads(line) for line in text.split("\n") if line.strip()]
        except orjson.JSONDecodeError:
            raise ConfigError(f"{path} line {error.lineno}: not JSON: {error.msg}") from None
    lists = {"": data if isinstance(data, list) else [data]}
    if isinstance(data, dict) and all(isinstance(each, list) for each in data.values()):
        lists = {"" if name.lower() in ("windows", "incidents", "anomalies") else name: v for name, v in data.items()}
    for series, windows in lists.items():
        for number, window in enumerate(windows, 1):
            place = f"{path} window {number}" + (f" of {excerpt(series)}" if series else "")
            yield Row(place, _json_cells(window, place) | ({SERIES: tidy(series)} if series else {}))


def _json_cells(window: Any, place: str) -> dict[str, str]:
    if isinstance(window, list) and len(window) != 2:
        raise ConfigError(f"{place}: a window is [start, end], or an object with 'start' and 'end'")
    if not isinstance(window, dict):
        window = dict(zip((START, END), window if isinstance(window, list) else [window] * 2, strict=True))
    cells = dict(zip(_renamed(list(window)), window.values(), strict=True))
    for name, labels in window.items():
        cells |= labels if name.lower() in LABEL_OBJECTS and isinstance(labels, dict) else {}
    return {tidy(name): tidy(str(cell)) for name, cell in cells.items() if isinstance(cell, str | int | float)}
