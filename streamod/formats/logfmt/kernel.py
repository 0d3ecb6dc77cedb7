"""Finds the `key=value` pairs of each line, and gives each key a column as for JSON."""

from streamod.core.arrays import Bytes, Indices, Records
from streamod.formats.table.pairs_kernel import BLANK, GOOD, MALFORMED, TEXT, TOO_MANY_FIELDS, find_field
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.words_kernel import byte

_NEWLINE, _SPACE, _QUOTE, _BACKSLASH, _EQUALS = b'\n "\\='


@step
def _closing_quote(text: Bytes, at: int) -> int:
    """From an opening quote to its end, or to the end of the line."""
    at += 1
    while byte(text, at) != _QUOTE and byte(text, at) != _NEWLINE:
        at += 1 + (byte(text, at) == _BACKSLASH and byte(text, at + 1) != _NEWLINE)
    return at


@scanning_kernel
def scan(
    text: Bytes, at: int, fields: Records, places: Indices, tokens: Records, first_tokens: Indices, outcomes: Bytes
) -> tuple[int, int, int]:
    """Lists values as tokens until the lines end or `fields` is full. Words that have no value are passed over.

    Returns the next byte, and the counts of lines and fields.
    """
    size = count = 0
    for line in range(len(outcomes)):
        first_tokens[line], line_start, outcome, broken = size, at, BLANK, False
        while byte(text, at) != _NEWLINE:
            key = at
            while byte(text, at) > _SPACE and byte(text, at) != _EQUALS and byte(text, at) != _QUOTE:
                at += 1
            if at == key or byte(text, at) != _EQUALS:
                outcome = MALFORMED if outcome == BLANK and byte(text, key) > _SPACE else outcome
                at = _closing_quote(text, at) if byte(text, at) == _QUOTE else at
                at += byte(text, at) != _NEWLINE
                continue
            field, start = find_field(text, key, at, -1, fields, places, count), at + 1
            if field < 0 and line:
                return line_start, line, count
            count += field == count
            if byte(text, start) == _QUOTE:
                start, end = start + 1, _closing_quote(text, start)
                broken, at = byte(text, end) != _QUOTE, end + (byte(text, end) == _QUOTE)
            else:
                while byte(text, at) > _SPACE:
                    at += 1
                end = at
            outcome = TOO_MANY_FIELDS if field < 0 or outcome == TOO_MANY_FIELDS else GOOD
            token = tokens[size]
            token["column"], token["kind"], token["start"], token["end"] = field, TEXT, start, end
            size += 1
        outcomes[line] = MALFORMED if broken else outcome
        size = size if outcomes[line] == GOOD else first_tokens[line]
        at += 1
    first_tokens[len(outcomes)] = size
    return at, len(outcomes), count
