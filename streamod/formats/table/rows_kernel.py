"""Finds the cells of delimited text, one row at a time, so that a bad row costs its neighbours nothing."""

import numpy as np

from streamod.core.arrays import Bytes, Ids, Indices
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.words_kernel import byte, next_of

MOST_QUOTED_LINES = 20  # after these, an open quote is a mistake that costs its own line only
FINE, BAD_QUOTE, TOO_FEW, TOO_MANY, _UNFINISHED = range(5)
_QUOTE, _NEWLINE, _RETURN, _SPACE, _TAB = b'"\n\r \t'


@step
def _is_padding(found: int, separator: int) -> bool:
    return found <= _SPACE and (found == _SPACE or found == _RETURN or found == 0 or found == _TAB != separator)


@step
def _skip_padding(text: Bytes, at: int, separator: int) -> int:
    while _is_padding(byte(text, at), separator):
        at += 1
    return at


@step
def _closing_quote(text: Bytes, at: int) -> tuple[int, int, bool]:
    """From just after an opening quote. Also returns the line ends passed, and whether quotes are doubled inside."""
    lines, doubled = 0, False
    while at < len(text) and lines <= MOST_QUOTED_LINES:
        if byte(text, at) == _QUOTE:
            if byte(text, at + 1) != _QUOTE:
                break
            at, doubled = at + 1, True
        lines += byte(text, at) == _NEWLINE
        at += 1
    return at, lines, doubled


@step
def _cell_end(text: Bytes, at: int, separator: int) -> int:
    while True:
        at = next_of(text, at, _RETURN + 1, separator, separator)
        found = byte(text, at)
        if found == separator or found == _NEWLINE or (separator == _SPACE and _is_padding(found, separator)):
            return at
        at += 1


@step
def _repeats(text: Bytes, at: int, headers: Bytes, header_starts: Indices) -> bool:
    found = False
    for start in header_starts:
        size = 0
        while byte(text, at + size) == byte(headers, start + size) != _NEWLINE:
            size += 1
        found |= byte(text, at + size) == byte(headers, start + size)
    return found


@scanning_kernel
def split(
    text: Bytes,
    at: int,
    line: int,
    separator: int,
    quote: int,
    fewest: int,
    last: bool,
    headers: Bytes,
    header_starts: Indices,
    bounds: Ids,
    row_lines: Indices,
    faults: Bytes,
) -> tuple[int, int, int]:
    """Fills `bounds`, as columns × rows, from this byte and line on. Returns the next byte and line, and the rows.

    The text ends with a line end. Unless it is the `last`, a row whose quote is still open is left unread.
    Empty rows and repeats of the `headers` are left out. A separator of " " is any run of blanks.
    A cell with doubled quotes keeps its opening one, as a sign that they must be undone.
    """
    rows, width = 0, len(bounds)
    while at < len(text) and rows < len(row_lines):
        here, cells, used, passed, fault = at, 0, 0, 0, FINE
        while True:
            start = _skip_padding(text, here, separator)
            if byte(text, start) == quote:
                end, lines, doubled = _closing_quote(text, start + 1)
                if end == len(text) or lines > MOST_QUOTED_LINES:
                    fault = BAD_QUOTE if last or lines > MOST_QUOTED_LINES else _UNFINISHED
                    break
                start, passed, here = start + 1 - doubled, passed + lines, _skip_padding(text, end + 1, separator)
                if byte(text, here) != _NEWLINE and (
                    here == end + 1 if separator == _SPACE else byte(text, here) != separator
                ):
                    fault = BAD_QUOTE
                    break
            else:
                end = here = _cell_end(text, start, separator)
                while end > start and _is_padding(byte(text, end - 1), separator):
                    end -= 1
                here = _skip_padding(text, here, separator) if separator == _SPACE else here
            if cells < width:
                bounds[np.uint64(cells), np.uint64(rows), 0], bounds[np.uint64(cells), np.uint64(rows), 1] = start, end
            cells += 1
            used = cells if end > start else used
            if byte(text, here) == _NEWLINE:
                break
            here += separator != _SPACE
        if fault == _UNFINISHED:
            break
        if fault == FINE and used and (used > width or cells < fewest):
            fault = BAD_QUOTE if passed else TOO_MANY if used > width else TOO_FEW
        repeated = _repeats(text, at, headers, header_starts)
        if fault != FINE:
            faults[line], here, passed = FINE if repeated else fault, at, 0
            while byte(text, here) != _NEWLINE:
                here += 1
        elif used and not repeated:
            for column in range(cells, width):
                bounds[column, rows, 0] = bounds[column, rows, 1] = 0
            row_lines[rows] = line
            rows += 1
        at, line = here + 1, line + passed + 1
    return at, line, rows
