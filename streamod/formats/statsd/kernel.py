"""Finds the parts of StatsD lines: `name:value[:value...]|type[|@rate][|#tag:text,...][|Tseconds]`.

The part from the colon to the rate may be repeated, as in `name:1|c|@0.1:200|ms`.
"""

import numpy as np

from streamod.core.arrays import Bytes, Fingerprints, Ids
from streamod.formats.lines_kernel import packed, set_bounds, skip_blanks
from streamod.formats.points.kernel import mix
from streamod.formats.table.cells_kernel import span
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.words_kernel import byte, digest

COUNTER, GAUGE, GAUGE_CHANGE, TIMER, SET, _UNKNOWN = range(6)
GOOD, BLANK, MALFORMED, NOT_A_METRIC = range(4)
NAME, TAGS, STAMP = range(3)  # the parts of a line
NUMBER, RATE = range(2)  # the parts of a value

_NEWLINE, _SPACE, _COLON, _BAR, _AT, _HASH, _PLUS, _MINUS, _LETTER_T = b"\n :|@#+-T"
_LETTER_C, _LETTER_G, _LETTER_H, _LETTER_D, _LETTER_S = b"cghds"
_MILLISECONDS, _EVENT, _CHECK = (int.from_bytes(word) for word in (b"ms", b"_e{", b"_sc|"))


@step
def _part_end(text: Bytes, at: int, also: int) -> int:
    while byte(text, at) != _BAR and byte(text, at) != _NEWLINE and byte(text, at) != also:
        at += 1
    return at


@step
def _trimmed(text: Bytes, start: int, end: int) -> int:
    while end > start and byte(text, end - 1) <= _SPACE:
        end -= 1
    return end


@step
def _kind(word: int) -> int:
    if word == _MILLISECONDS or word == _LETTER_H or word == _LETTER_D:
        return TIMER
    return COUNTER if word == _LETTER_C else GAUGE if word == _LETTER_G else SET if word == _LETTER_S else _UNKNOWN


@step
def _read_values(text: Bytes, at: int, count: int, kinds: Bytes, values: Ids) -> tuple[int, int]:
    """From a colon to the end of the type and its rate. Returns that place and the new count, or -1 for the count."""
    values_end = _part_end(text, at, _BAR)
    if byte(text, values_end) != _BAR:
        return values_end, -1
    end = rate = _part_end(text, values_end + 1, _COLON)
    kind = _kind(packed(text, values_end + 1, _trimmed(text, values_end + 1, end)))
    if kind == _UNKNOWN:
        return end, -1
    if byte(text, end) == _BAR and byte(text, end + 1) == _AT:
        rate, end = end + 2, _part_end(text, end + 2, _COLON)
    while at < values_end:
        start, at = at + 1, values_end if kind == SET else _part_end(text, at + 1, _COLON)
        set_bounds(values, NUMBER, count, start, at)
        set_bounds(values, RATE, count, rate, _trimmed(text, rate, end))
        kinds[count], count = kind, count + 1
    return end, count


@scanning_kernel
def scan(
    text: Bytes,
    signs_change: bool,
    outcomes: Bytes,
    parts: Ids,
    prints: Fingerprints,
    lines: Ids,
    kinds: Bytes,
    values: Ids,
) -> int:
    """Fills in `parts`, a table of parts × lines that starts as zeros. Lists the values, and returns their count."""
    at = count = 0
    for line in range(len(outcomes)):
        start, first, last_type = skip_blanks(text, at), count, count
        at = name_end = _part_end(text, start, _COLON)
        outcome = BLANK if byte(text, start) == _NEWLINE else MALFORMED
        if packed(text, start, min(at, start + 3)) == _EVENT or packed(text, start, at + 1) == _CHECK:
            outcome = NOT_A_METRIC
        elif start < name_end:
            while count >= 0 and byte(text, at) == _COLON:
                last_type = count
                at, count = _read_values(text, at, count, kinds, values)
            outcome, count = (GOOD, count) if count > first else (MALFORMED, first)
        # DogStatsD's fields show a client for which a signed gauge is a value, not a change.
        is_change, at = signs_change, _part_end(text, at, _BAR)
        while byte(text, at) == _BAR:
            sign, field = byte(text, at + 1), at + 2
            at = _part_end(text, at + 1, _BAR)
            is_change = is_change and sign == _AT
            if sign == _AT:
                for row in range(last_type, count):
                    set_bounds(values, RATE, row, field, _trimmed(text, field, at))
            elif sign == _HASH or sign == _LETTER_T:
                set_bounds(parts, TAGS if sign == _HASH else STAMP, line, field, _trimmed(text, field, at))
        outcomes[line], at = outcome, at + 1
        set_bounds(parts, NAME, line, start, name_end)
        tags_start, tags_end = span(parts[TAGS], line)
        series = digest(text, tags_start, tags_end, int(np.int64(digest(text, start, name_end, 0))))
        for row in range(first, count):
            sign = byte(text, values[NUMBER, row, 0])
            if kinds[row] == GAUGE and is_change and (sign == _PLUS or sign == _MINUS):
                kinds[row] = GAUGE_CHANGE
            lines[row], prints[row] = line, mix(series, np.uint64(kinds[row]))
    return count
