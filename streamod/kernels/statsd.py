"""Finds the parts of StatsD lines: `name:value[:value...]|type[|@rate][|#tag:text,...][|Tseconds]`."""

import numpy as np

from streamod.core.arrays import Bytes, Fingerprints, Ids
from streamod.kernels.compile import scanning_kernel, step
from streamod.kernels.spans import span
from streamod.kernels.words import byte, digest

COUNTER, GAUGE, GAUGE_CHANGE, TIMER, SET, BLANK, MALFORMED, NOT_A_METRIC = range(8)
NAME, TAGS, RATE, STAMP = range(4)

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
def _word(text: Bytes, at: int, end: int) -> int:
    word = 0
    for place in range(at, min(end, at + 7)):
        word = word << 8 | byte(text, place)
    return word


@step
def _kind(word: int) -> int:
    if word == _MILLISECONDS or word == _LETTER_H or word == _LETTER_D:
        return TIMER
    return COUNTER if word == _LETTER_C else GAUGE if word == _LETTER_G else SET if word == _LETTER_S else MALFORMED


@scanning_kernel
def scan(
    text: Bytes, signs_change: bool, kinds: Bytes, parts: Ids, prints: Fingerprints, lines: Ids, values: Ids
) -> int:
    """Fills in `parts`, a table of parts × lines that starts as zeros. Lists the values, and returns their count."""
    at = count = 0
    for line in range(len(kinds)):
        while byte(text, at) <= _SPACE and byte(text, at) != _NEWLINE:
            at += 1
        start, name_end = at, _part_end(text, at, _COLON)
        at = values_end = _part_end(text, name_end, _BAR)
        kind = BLANK if byte(text, start) == _NEWLINE else MALFORMED
        if _word(text, start, min(at, start + 3)) == _EVENT or _word(text, start, at + 1) == _CHECK:
            kind = NOT_A_METRIC
        elif start < name_end < values_end and byte(text, at) == _BAR:
            at = _part_end(text, at + 1, _BAR)
            kind = _kind(_word(text, values_end + 1, _trimmed(text, values_end + 1, at)))
        is_etsy = signs_change
        while byte(text, at) == _BAR:
            sign, first = byte(text, at + 1), at + 2
            at = _part_end(text, at + 1, _BAR)
            is_etsy = is_etsy and sign == _AT
            if sign == _AT or sign == _HASH or sign == _LETTER_T:
                part = RATE if sign == _AT else TAGS if sign == _HASH else STAMP
                parts[part, line, 0], parts[part, line, 1] = first, _trimmed(text, first, at)
        if kind == GAUGE and is_etsy and (byte(text, name_end + 1) == _PLUS or byte(text, name_end + 1) == _MINUS):
            kind = GAUGE_CHANGE
        kinds[line], at = kind, at + 1
        if kind < BLANK:
            parts[NAME, line, 0], parts[NAME, line, 1] = start, name_end
            tags_start, tags_end = span(parts[TAGS], line)
            prints[line] = digest(text, tags_start, tags_end, int(np.int64(digest(text, start, name_end, kind << 32))))
            end = name_end
            while end < values_end:
                first, end = end + 1, values_end if kind == SET else _part_end(text, end + 1, _COLON)
                lines[count], values[count, 0], values[count, 1] = line, first, end
                count += 1
    return count
