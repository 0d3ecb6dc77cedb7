"""Finds the fields of JSON lines, one line at a time, so that a bad line or a new key costs its neighbours nothing."""

from streamod.core.arrays import Bytes, Indices, Records
from streamod.formats.table.pairs_kernel import (
    ABSENT,
    BLANK,
    FALSE,
    GOOD,
    LIST,
    MALFORMED,
    MAX_DEPTH,
    NULL,
    NUMBER,
    TEXT,
    TOO_DEEP,
    TOO_MANY_FIELDS,
    TRUE,
    find_field,
)
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.words_kernel import byte, next_of

_NEWLINE, _QUOTE, _BACKSLASH, _COLON, _COMMA = b'\n"\\:,'
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST, _SPACE, _TAB, _RETURN = b"{}[] \t\r"
_LETTER_T, _LETTER_F, _LETTER_N = b"tfn"
_TRUE_WORD, _FALSE_WORD, _NULL_WORD = (int.from_bytes(word) for word in (b"true", b"false", b"null"))


@step
def _skip_blanks(text: Bytes, at: int) -> int:
    while byte(text, at) <= _SPACE and (
        byte(text, at) == _SPACE or byte(text, at) == _TAB or byte(text, at) == _RETURN
    ):
        at += 1
    return at


@step
def _string_end(text: Bytes, at: int) -> int:
    """From an opening quote to its closing one, or -1."""
    while True:
        at = next_of(text, at + 1, _SPACE, _QUOTE, _BACKSLASH)
        if byte(text, at) != _BACKSLASH:
            return at if byte(text, at) == _QUOTE else -1
        at += 1
        if byte(text, at) < _SPACE:
            return -1


@step
def _list_end(text: Bytes, at: int) -> int:
    """From an opening bracket to just after its closing one, or -1. What lies between is not read."""
    depth = 0
    while at >= 0 and byte(text, at) != _NEWLINE:
        depth += int(byte(text, at) == _OPEN_LIST) - int(byte(text, at) == _CLOSE_LIST)
        if depth == 0:
            return at + 1
        at = _string_end(text, at) if byte(text, at) == _QUOTE else at
        at += at >= 0
    return -1


@step
def _bare_value(text: Bytes, at: int) -> tuple[int, int]:
    """The kind and end of a value without quotes. Whether a number is well spelled shows when it is converted."""
    first, word, start = byte(text, at), 0, at
    while (
        byte(text, at) > _QUOTE and byte(text, at) != _COMMA and byte(text, at) != _CLOSE and byte(text, at) != _COLON
    ):
        word = word << 8 | byte(text, at)
        at += 1
    if at == start:
        return ABSENT, -1
    if first == _LETTER_T or first == _LETTER_F or first == _LETTER_N:
        if word == _TRUE_WORD or word == _FALSE_WORD:
            return (TRUE if word == _TRUE_WORD else FALSE), at
        if word == _NULL_WORD:
            return NULL, at
    return NUMBER, at


@scanning_kernel
def scan(
    text: Bytes, at: int, fields: Records, places: Indices, tokens: Records, first_tokens: Indices, outcomes: Bytes
) -> tuple[int, int, int]:
    """Lists each line's values as tokens, and gives each key a column, until the lines end or `fields` is full.

    Returns the next byte, and the counts of lines and fields.
    """
    size = field_count = columns = 0
    for line in range(len(outcomes)):
        first_tokens[line] = size
        at = _skip_blanks(text, at)
        outcome, depth, parent, may_close = (BLANK if byte(text, at) == _NEWLINE else MALFORMED), 1, -1, True
        here = _skip_blanks(text, at + 1) if byte(text, at) == _OPEN else -1
        while here >= 0:
            if byte(text, here) == _CLOSE and may_close:
                here, depth = _skip_blanks(text, here + 1), depth - 1
                if depth == 0:
                    outcome, at = (GOOD if byte(text, here) == _NEWLINE else MALFORMED), here
                    break
                parent = fields[parent]["parent"]
            else:
                key_end = _string_end(text, here) if byte(text, here) == _QUOTE else -1
                colon = _skip_blanks(text, key_end + 1) if key_end >= 0 else at
                if key_end < 0 or byte(text, colon) != _COLON:
                    break
                field = find_field(text, here + 1, key_end, parent, fields, places, field_count)
                field_count += field == field_count
                start = _skip_blanks(text, colon + 1)
                if field < 0 or (byte(text, start) == _OPEN and depth == MAX_DEPTH):
                    outcome = TOO_MANY_FIELDS if field < 0 else TOO_DEEP
                    break
                if byte(text, start) == _OPEN:
                    here, depth, parent, may_close = _skip_blanks(text, start + 1), depth + 1, field, True
                    continue
                if byte(text, start) == _QUOTE:
                    kind, start, end = TEXT, start + 1, _string_end(text, start)
                elif byte(text, start) == _OPEN_LIST:
                    kind, end = LIST, _list_end(text, start)
                else:
                    kind, end = _bare_value(text, start)
                if end < 0:
                    break
                if fields[field]["column"] < 0:
                    fields[field]["column"], columns = columns, columns + 1
                token = tokens[size]
                token["column"], token["kind"], token["start"], token["end"] = fields[field]["column"], kind, start, end
                size, here = size + 1, _skip_blanks(text, end + (kind == TEXT))
            may_close = byte(text, here) == _CLOSE
            if not may_close:
                here = _skip_blanks(text, here + 1) if byte(text, here) == _COMMA else -1
        if outcome == TOO_MANY_FIELDS and line:
            return at, line, field_count
        outcomes[line] = outcome
        size = size if outcome == GOOD else first_tokens[line]
        while byte(text, at) != _NEWLINE:
            at += 1
        at += 1
    first_tokens[len(outcomes)] = size
    return at, len(outcomes), field_count
