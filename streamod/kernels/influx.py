"""Finds the parts of InfluxDB's lines: `measurement,tag=text field=value,field=value timestamp`."""

import numpy as np

from streamod.core.arrays import Bytes, Fingerprints, Ids, Records
from streamod.kernels.compile import scanning_kernel, step
from streamod.kernels.words import byte, digest, digits

GOOD, BLANK, MALFORMED = range(3)
FALSE, TRUE, NUMBER, TEXT = range(4)
FIELD = np.dtype([("name_print", "u8"), ("line", "i4"), ("kind", "i4"), ("key_start", "i4"), ("key_end", "i4")])
SHORTEST_FIELD = len("a=1,")

_NEWLINE, _SPACE, _COMMA, _EQUALS, _QUOTE, _BACKSLASH, _HASH, _MINUS = b'\n ,="\\#-'
_LETTER_I, _LETTER_U, _LETTER_T, _LETTER_F, _NINE = b"iutf9"
_TRUE_WORD, _FALSE_WORD = int.from_bytes(b"true"), int.from_bytes(b"false")


@step
def _name_end(text: Bytes, at: int, also: int) -> int:
    """The first comma, space, line end or `also` that no backslash escapes."""
    while True:
        here = byte(text, at)
        if here == _BACKSLASH:
            at += byte(text, at + 1) != _NEWLINE
        elif here <= _EQUALS and (here == _COMMA or here == _SPACE or here == _NEWLINE or here == also):
            return at
        at += 1


@step
def _skip_blanks(text: Bytes, at: int) -> int:
    while byte(text, at) <= _SPACE and byte(text, at) != _NEWLINE:
        at += 1
    return at


@step
def _tags_end(text: Bytes, at: int) -> int:
    """From the end of the measurement to the space after the tags, or -1."""
    while byte(text, at) == _COMMA:
        key_end = _name_end(text, at + 1, _EQUALS)
        if key_end == at + 1 or byte(text, key_end) != _EQUALS:
            return -1
        at = _name_end(text, key_end + 1, _COMMA)
    return at if byte(text, at) == _SPACE else -1


@step
def _value(text: Bytes, start: int) -> tuple[int, int, int, int]:
    """Its kind, its bounds without quotes or suffix, and the place after it, which is -1 if it does not end."""
    at, word = start, 0
    if byte(text, start) == _QUOTE:
        at += 1
        while byte(text, at) != _QUOTE and byte(text, at) != _NEWLINE:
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
    """Notes each line's measurement with tags, and its timestamp. Lists the fields, and returns how many there are."""
    at = count = 0
    for line in range(len(outcomes)):
        start = at = _skip_blanks(text, at)
        first, outcome, here = count, BLANK, -1
        stamps[line, 0] = stamps[line, 1] = 0
        if byte(text, at) != _NEWLINE and byte(text, at) != _HASH:
            outcome, name_end = MALFORMED, _name_end(text, at, _COMMA)
            here = _tags_end(text, name_end) if name_end > start else -1
        if here >= 0:
            heads[line, 0], heads[line, 1], head_prints[line] = start, here, digest(text, start, here, 0)
            seed = int(np.int64(digest(text, start, name_end, 0)))
            here = _skip_blanks(text, here)
        while here >= 0:
            key_end = _name_end(text, here, _EQUALS)
            if key_end == here or byte(text, key_end) != _EQUALS:
                break
            kind, value_start, value_end, after = _value(text, key_end + 1)
            if after < 0:
                break
            field = fields[count]
            field["name_print"], field["line"], field["kind"] = digest(text, here, key_end, seed), line, kind
            field["key_start"], field["key_end"] = here, key_end
            values[count, 0], values[count, 1] = value_start, value_end
            count, here = count + 1, after + 1
            if byte(text, after) != _COMMA:
                stamp = _skip_blanks(text, after)
                stamp_end, _ = digits(text, stamp + (byte(text, stamp) == _MINUS), len(text), 0)
                at = _skip_blanks(text, stamp_end)
                if byte(text, at) == _NEWLINE and (stamp > after or stamp_end == stamp):
                    outcome, stamps[line, 0], stamps[line, 1] = GOOD, stamp, stamp_end
                break
        outcomes[line], count = outcome, count if outcome == GOOD else first
        while byte(text, at) != _NEWLINE:
            at += 1
        at += 1
    return count
