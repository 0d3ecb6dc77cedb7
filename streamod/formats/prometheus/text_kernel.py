"""Finds the name, labels, value and time on each line of Prometheus' text format."""

import numpy as np

from streamod.core.arrays import Bytes, Ids, Records
from streamod.formats.lines_kernel import closing_quote, line_end, packed
from streamod.formats.points.kernel import MAX_SERIES_BYTES
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.words_kernel import byte, digest

SKIPPED, SAMPLE, TYPE, MALFORMED = range(4)
_NEWLINE, _SPACE, _TAB, _RETURN, _HASH, _QUOTE, _OPEN, _CLOSE, _EQUALS, _COMMA = b'\n \t\r#"{}=,'
_TYPE_WORD = int.from_bytes(b"TYPE")
_IN_NAME = np.array([code > 127 or chr(code).isalnum() or chr(code) in "_:.-" for code in range(256)], np.uint8)


@step
def _skip_blanks(text: Bytes, at: int) -> int:
    while byte(text, at) == _SPACE or byte(text, at) == _TAB or byte(text, at) == _RETURN:
        at += 1
    return at


@step
def _word(text: Bytes, at: int) -> tuple[int, int, int]:
    """The start and end of a bare or quoted word, and the place of what follows. Without a word, the end is -1."""
    start = end = at
    if byte(text, at) != _QUOTE:
        while byte(_IN_NAME, byte(text, end)):
            end += 1
        return start, end if end > start else -1, _skip_blanks(text, end)
    end = closing_quote(text, at + 1)
    if byte(text, end) != _QUOTE:
        return at + 1, -1, end
    return at + 1, end, _skip_blanks(text, end + 1)


@step
def _cell(text: Bytes, at: int, bounds: Ids, line: int) -> int:
    bounds[line, 0] = at
    while byte(text, at) > _HASH:
        at += 1
    bounds[line, 1] = at
    return _skip_blanks(text, at)


@step
def _is_type(text: Bytes, at: int) -> bool:
    start, end, _ = _word(text, _skip_blanks(text, at + 1))
    return end - start == 4 and packed(text, start, end) == _TYPE_WORD


@scanning_kernel
def scan(text: Bytes, outcomes: Bytes, points: Records, labels: Records, values: Ids, stamps: Ids) -> int:
    """Fills in a point for each line, and where each sample's value and time stand.

    A TYPE line's point gives the whole line as its name. Returns how much of `labels` is filled.
    """
    at = count = 0
    for line in range(len(outcomes)):
        point, outcome = points[line], MALFORMED
        line_start = at = _skip_blanks(text, at)
        first_label, name_start, name_end = count, 0, 0
        if byte(text, at) == _NEWLINE or byte(text, at) == _HASH:
            outcome = TYPE if byte(text, at) == _HASH and _is_type(text, at) else SKIPPED
        else:
            if byte(text, at) != _OPEN:
                name_start, name_end, at = _word(text, at)
            if byte(text, at) == _OPEN:
                at = _skip_blanks(text, at + 1)
                while name_end >= 0 and byte(text, at) != _CLOSE:
                    quoted = byte(text, at) == _QUOTE
                    key_start, key_end, at = _word(text, at)
                    if (
                        key_end > key_start
                        and byte(text, at) == _EQUALS
                        and byte(text, _skip_blanks(text, at + 1)) == _QUOTE
                    ):
                        start, end, at = _word(text, _skip_blanks(text, at + 1))
                        label, count = labels[count], count + 1
                        label["name_start"], label["name_end"] = key_start, key_end
                        label["start"], label["end"] = start, end
                        name_end = name_end if end >= 0 else -1
                    elif quoted and name_end == 0:  # a name with odd characters stands among the labels
                        name_start, name_end = key_start, key_end
                    else:
                        name_end = -1
                    if byte(text, at) == _COMMA:
                        at = _skip_blanks(text, at + 1)
                    elif byte(text, at) != _CLOSE:
                        name_end = -1
                at = _skip_blanks(text, at + 1) if name_end >= 0 else at
            if name_end > name_start and byte(text, at) > _HASH and at - line_start <= MAX_SERIES_BYTES:
                point["print"] = digest(text, line_start, at, 0)
                at = _cell(text, _cell(text, at, values, line), stamps, line)
                if byte(text, at) == _NEWLINE or byte(text, at) == _HASH:  # an exemplar may follow
                    outcome = SAMPLE
        at = line_end(text, at)
        if outcome == TYPE:
            name_start, name_end = line_start, at
        if outcome != SAMPLE:
            count = first_label
        point["name_start"], point["name_end"] = name_start, name_end
        point["name_print"] = digest(text, name_start, name_end, 0)
        point["first_label"], point["end_label"], point["type"], point["part"] = first_label, count, 0, 0
        outcomes[line], at = outcome, at + 1
    return count
