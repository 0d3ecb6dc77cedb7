"""Finds the parts of InfluxDB's lines: `measurement,tag=text field=value,field=value timestamp`."""

import numpy as np

from streamod.core.arrays import Bytes, Fingerprints, Ids, Records
from streamod.formats.lines_kernel import line_end, skip_blanks
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.words_kernel import byte, digest, digits

GOOD, BLANK, MALFORMED, UNFINISHED = range(4)
FALSE, TRUE, NUMBER, TEXT = range(4)
FIELD = np.dtype([("name_print", "u8"), ("line", "i4"), ("kind", "i4"), ("key_start", "i4"), ("key_end", "i4")])
SHORTEST_FIELD = len("a=1,")
LONGEST_POINT = 1 << 16  # a string goes on past a line end only this far from the start of its point
_OPEN = -2

_NEWLINE, _SPACE, _COMMA, _EQUALS, _QUOTE, _BACKSLASH, _HASH, _MINUS = b'\n ,="\\#-'
_LETTER_I, _LETTER_U, _LETTER_T, _LETTER_F, _NINE = b"iutf9"
_TRUE_WORD, _FALSE_WORD = int.from_bytes(b"true"), int.from_bytes(b"false")


@step
def _name_end(text: Bytes, at: int, also: int) -> int:
    """The first comma, space, line end or `also` that no backslash escapes."""
    while True:
        here = byte(text, at)
        if here == _BACKSLASH:  # as in InfluxDB, one backslash does not escape another
            at += byte(text, at + 1) != _NEWLINE and byte(text, at + 1) != _BACKSLASH
        elif here <= _EQUALS and (here == _COMMA or here == _SPACE or here == _NEWLINE or here == also):
            return at
        at += 1


@step
def _tag_end(text: Bytes, at: int) -> int:
    """A value cannot hold a bare equals sign. So in `path=C:\\,k=v` the backslash escapes nothing."""
    escaped = -1  # the last comma or space
    while True:
        here = byte(text, at)
        if here == _NEWLINE:
            return at
        if here <= _EQUALS and (here == _COMMA or here == _SPACE or here == _EQUALS):
            if byte(text, at - 1) == _BACKSLASH:
                escaped = -1 if here == _EQUALS else at
            elif here != _EQUALS:
                return at
            elif 0 <= escaped < at - 1:
                return escaped
            else:
                escaped = -1
        at += 1


@step
def _tags_end(text: Bytes, at: int) -> int:
    """From the end of the measurement to the space after the tags, or -1."""
    while byte(text, at) == _COMMA:
        key_end = _name_end(text, at + 1, _EQUALS)
        if key_end == at + 1 or byte(text, key_end) != _EQUALS:
            return -1
        at = _tag_end(text, key_end + 1)
    return at if byte(text, at) == _SPACE else -1


@step
def _value(text: Bytes, start: int, floor: int, limit: int) -> tuple[int, int, int, int]:
    """A field's kind, its bounds without quotes or suffix, and the offset after it, or a negative if it is broken."""
    at, word = start, 0
    if byte(text, start) == _QUOTE:
        at += 1
        while byte(text, at) != _QUOTE and (byte(text, at) != _NEWLINE or floor <= at < limit):
            if at == len(text) - 1:
                return TEXT, start + 1, at, _OPEN
            at += 1 + (byte(text, at) == _BACKSLASH and byte(text, at + 1) != _NEWLINE)
        return TEXT, start + 1, at, at + 1 if byte(text, at) == _QUOTE else -1
    while byte(text, at) > _SPACE and byte(text, at) != _COMMA:
        word, at = word << 8 | byte(text, at) | 0x20, at + 1
    if byte(text, start) > _NINE and at - start <= 5:
        if word == _LETTER_T or word == _TRUE_WORD:
            return TRUE, start, start, at
        if word == _LETTER_F or word == _FALSE_WORD:
            return FALSE, start, start, at
    has_suffix = at - start > 1 and (byte(text, at - 1) == _LETTER_I or byte(text, at - 1) == _LETTER_U)
    return NUMBER, start, at - has_suffix, at if at > start else -1


@scanning_kernel
def scan(
    text: Bytes, heads: Ids, head_prints: Fingerprints, stamps: Ids, outcomes: Bytes, fields: Records, values: Ids
) -> int:
    """Notes each line's measurement with tags, and its timestamp. Lists the fields, and returns how many there are.

    A point whose strings hold line ends belongs to its first line. It is UNFINISHED if the text ends within a string.
    """
    at = count = point_end = floor = 0
    for line in range(len(outcomes)):
        start = at = skip_blanks(text, at)
        first, outcome, here, quoted = count, BLANK, -1, False
        stamps[line, 0] = stamps[line, 1] = 0
        if at >= point_end and byte(text, at) != _NEWLINE and byte(text, at) != _HASH:
            outcome, name_end = MALFORMED, _name_end(text, at, _COMMA)
            here = _tags_end(text, name_end) if name_end > start else -1
        if here >= 0:
            heads[line, 0], heads[line, 1], head_prints[line] = start, here, digest(text, start, here, 0)
            seed = int(np.int64(digest(text, start, name_end, 0)))
            here = skip_blanks(text, here)
        while here >= 0:
            key_end = _name_end(text, here, _EQUALS)
            if key_end == here or byte(text, key_end) != _EQUALS:
                break
            kind, value_start, value_end, after = _value(text, key_end + 1, floor, start + LONGEST_POINT)
            if after < 0:
                outcome = UNFINISHED if after == _OPEN else MALFORMED
                break
            field = fields[count]
            field["name_print"], field["line"], field["kind"] = digest(text, here, key_end, seed), line, kind
            field["key_start"], field["key_end"] = here, key_end
            values[count, 0], values[count, 1] = value_start, value_end
            count, here, quoted = count + 1, after + 1, quoted or kind == TEXT
            if byte(text, after) != _COMMA:
                stamp = skip_blanks(text, after)
                stamp_end, _ = digits(text, stamp + (byte(text, stamp) == _MINUS), len(text), 0)
                end = skip_blanks(text, stamp_end)
                if byte(text, end) == _NEWLINE and (stamp > after or stamp_end == stamp):
                    outcome, stamps[line, 0], stamps[line, 1], point_end = GOOD, stamp, stamp_end, end
                    at = at if quoted else end
                break
        floor = max(floor, here)  # or each line inside a broken point would scan to that point's end again
        outcomes[line], count = outcome, count if outcome == GOOD else first
        at = line_end(text, at) + 1
    return count
