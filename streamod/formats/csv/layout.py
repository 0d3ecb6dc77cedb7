"""Finds the header and the separator among the first lines of a CSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from streamod.formats.table.cells import tidy
from streamod.formats.table.columns import NAME_FIELDS, TIME_FIELDS
from streamod.formats.table.dates import DATE, UNIX_TIME, is_time
from streamod.formats.table.numbers import is_missing, looks_numeric

SEPARATORS = ("\t", ";", ",", "|", " ")
MOST_TITLE_LINES = 100
MOST_TITLE_CHARACTERS = 1 << 21  # room for the longest header and row
_CONFIRMING_LINES = 10
_REPEATED_LINES = 3  # of those above the data, as `vmstat` and joined files repeat them
_KNOWN_NAMES = {*TIME_FIELDS, *NAME_FIELDS, "value"}
_DECLARED_SEPARATOR = re.compile(r'"?sep=([\t -~])"?\s*', re.IGNORECASE)
_SECONDS = re.compile(r"[0-9]+([.,][0-9]*)?([eE][-+]?[0-9]+)?")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?", re.IGNORECASE)


class Layout(NamedTuple):
    separator: str
    names: list[str]  # empty for a column to leave out
    skip: int  # the lines above the data
    fewest: int  # a row with fewer cells was cut short
    time_names: list[str]  # for each column, "date" or "time" if it holds that under another name
    headers: list[str]  # lines to pass over when they come again


class _Line(NamedTuple):
    number: int
    cells: list[str]
    width: int  # without the empty cells at the end
    is_known: bool  # whether it holds a name that has a meaning
    is_timed: bool
    is_words: bool
    is_data: bool


def find_layout(lines: Sequence[str], complete: bool = True) -> Layout | None:
    """The layout, as soon as the lines show it. Unless they are `complete`, it may wait for a few more.

    A line such as "Rows,500" under "Author,Ann" looks like a table, until a better one starts below it.
    """
    searched = sum(size <= MOST_TITLE_CHARACTERS for size in accumulate(map(len, lines)))
    lines, complete = lines[:searched], complete or searched < len(lines)
    weak, deadline = None, len(lines)
    for number, layout, is_strong in _candidates(lines):
        if number > deadline:
            break
        if is_strong and (weak is None or layout.skip > weak.skip or layout.separator != weak.separator):
            return layout
        if weak is None or (layout.skip > weak.skip and len(layout.names) > len(weak.names)):
            weak, deadline = layout, number + _CONFIRMING_LINES
    return weak if complete or deadline < len(lines) else None


def has_number(cells: Sequence[str]) -> bool:
    return any(map(looks_numeric, cells))


def _candidates(lines: Sequence[str]) -> Iterator[tuple[int, Layout, bool]]:
    """For each line that could be the first of the data: its number, the layout, and whether that is beyond doubt."""
    declared = _DECLARED_SEPARATOR.fullmatch(lines[0]) if lines else None
    above: dict[str, list[_Line]] = {separator: [] for separator in (declared[1] if declared else SEPARATORS)}
    for number in range(bool(declared), len(lines)):
        for separator, headers in above.items():
            line = _split(lines[number], number, separator)
            if line.is_data and (found := _under_header(lines, headers, line, separator)):
                yield number, *found
                break
            if line.is_words and line.width > 1:
                headers.append(line)
        else:
            if layout := _single_column(lines, bool(declared), number):
                yield number, layout, True


def _split(text: str, number: int, separator: str) -> _Line:
    text = text.replace("\r", "").replace("\0", "")
    if separator == " ":
        text = text.replace("\t", " ").strip()
    try:
        cells = [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        cells = []
    width = max((index + 1 for index, cell in enumerate(cells) if cell), default=0)
    known = any(cell.lower() in _KNOWN_NAMES for cell in cells)
    timed = any(map(is_time, cells))
    numeric = has_number(cells)
    # Columns may be called 200, 404 and 500, after one that is called time.
    names_numbers = numeric and cells[0].lower() in TIME_FIELDS and separator != " "
    lacks_values = not known and any(cell and is_missing(cell) for cell in cells)
    words = not timed and (names_numbers or not (numeric or lacks_values))
    return _Line(number, cells, width, known, timed, words, len(cells) > 1 and numeric and not words)


def _under_header(lines: Sequence[str], above: list[_Line], data: _Line, separator: str) -> tuple[Layout, bool] | None:
    """The header is the nearest line of words that fits the data, or rather one with known or distinct names."""

    def fits(line: _Line) -> bool:
        return data.width <= line.width <= len(data.cells)

    def merit(line: _Line) -> tuple[bool, bool, bool, int]:
        return (
            line.is_known and line.width >= data.width,
            fits(line),
            len(set(line.cells[: line.width])) == line.width,
            line.number,
        )

    def is_plausible(line: _Line) -> bool:
        return fits(line) or (separator != " " and (line.is_known or (data.is_timed and line.width > data.width)))

    if headers := list(filter(is_plausible, above)):
        header = max(headers, key=merit)
        names = _distinct(header.cells[: header.width])
        skip = 1 + (header if header.is_known else headers[-1]).number
        first = data.cells[0]
        is_strong = bool(looks_numeric(first) or DATE.fullmatch(first) or _CLOCK.fullmatch(first))
        is_strong |= fits(header) and any(name.lower() in (*TIME_FIELDS, "value") for name in names)
        is_strong |= data.is_timed and data.width > 2 and separator != " "
    elif data.width == 2 and is_time(data.cells[0]) and looks_numeric(data.cells[1]):
        names, skip, is_strong = ["timestamp", "value"], data.number, True
    elif data.width == 2 and _counts_up(lines[data.number :], separator):
        names, skip, is_strong = ["timestamp", "value"], data.number, False
    else:
        return None
    # Where even the first row is short, its writer leaves out empty cells at the end.
    fewest = min(len(names), len(data.cells))
    return Layout(separator, names, skip, fewest, _time_names(names, data.cells), _repeatable(lines[:skip])), is_strong


def _counts_up(lines: Sequence[str], separator: str) -> bool:
    """Whether the first of two numbers in each line is seconds from some start, and not the whole part of 12,5."""
    rows = [_split(line, 0, separator) for line in lines[:_CONFIRMING_LINES] if line.strip()]
    if len(rows) < 3 or not all(row.cells and _SECONDS.fullmatch(row.cells[0]) for row in rows):
        return False
    seconds = [float(row.cells[0].replace(",", ".")) for row in rows]
    steps = [later - earlier for earlier, later in pairwise(seconds)]
    may_repeat = separator != "," or any("." in cell for row in rows for cell in row.cells)
    return all(row.width <= 2 for row in rows) and min(steps) >= 0 and (any if may_repeat else all)(steps)


def _single_column(lines: Sequence[str], first: int, number: int) -> Layout | None:
    """Under its name, or bare."""
    line = lines[number].strip()
    separator = line[-1] if line.endswith((",", ";")) else "\t"
    cell = line.rstrip(separator)
    if not looks_numeric(cell.strip('"')):
        return None
    name, skip = "", first
    for index in range(first, number):
        text = lines[index].strip().rstrip(separator)
        if not is_missing(text.strip('"')):
            name, skip = name if text.startswith(("#", "`")) else text, index + 1
    # Commas outside quotes may part columns, unless a name without any stands above them.
    if not (name or cell).startswith('"') and any(mark in (name or cell) for mark in SEPARATORS[:-1]):
        return None
    return Layout(separator, [tidy(name.strip('"')) or "value"], skip, 1, [""], _repeatable(lines[:skip]))


def _repeatable(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if line.strip()][-_REPEATED_LINES:]


def _distinct(header: list[str]) -> list[str]:
    seen, names = Counter[str](), []
    for name in map(tidy, [header[0].lstrip("# ") or header[0], *header[1:]]):
        seen[name] += 1
        names.append(f"{name}_{seen[name]}" if name and seen[name] > 1 else name)
    return names


def _time_names(names: list[str], data: list[str]) -> list[str]:
    """Finds a time under any name, such as Zeit, or none, as pandas leaves its index."""
    found = [""] * len(names)
    cells = list(zip((name.lower() for name in names), data, strict=False))
    known = {name: cell for name, cell in cells if name in TIME_FIELDS}
    if not known or (list(known) == ["time"] and _CLOCK.fullmatch(known["time"])):
        for index, (name, cell) in enumerate(cells):
            if DATE.fullmatch(cell) or (index == 0 and not name and UNIX_TIME.fullmatch(cell)):
                found[index], known["date"] = "date", cell
                break
    if list(known) == ["date"] and ":" not in known["date"]:
        for index in [index for index, (_, cell) in enumerate(cells) if _CLOCK.fullmatch(cell)][:1]:
            found[index] = "time"
    return found
