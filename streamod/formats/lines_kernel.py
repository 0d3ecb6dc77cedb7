"""Steps that the kernels of the line formats share. Every line ends with a newline, so they need no bounds checks."""

import numpy as np

from streamod.core.arrays import Bytes, Ids
from streamod.jit.compile import step
from streamod.jit.words_kernel import byte, next_of

NEWLINE, SPACE, QUOTE, BACKSLASH = b'\n "\\'


@step
def skip_blanks(text: Bytes, at: int) -> int:
    while byte(text, at) <= SPACE and byte(text, at) != NEWLINE:
        at += 1
    return at


@step
def line_end(text: Bytes, at: int) -> int:
    while byte(text, at) != NEWLINE:
        at += 1
    return at


@step
def closing_quote(text: Bytes, at: int) -> int:
    """From just inside a quoted string to its closing quote, or to the end of the line if it has none."""
    while True:
        at = next_of(text, at, NEWLINE + 1, QUOTE, BACKSLASH)
        if byte(text, at) == QUOTE or byte(text, at) == NEWLINE:
            return at
        at += 1 + (byte(text, at) == BACKSLASH and byte(text, at + 1) != NEWLINE)


@step
def packed(text: Bytes, start: int, end: int) -> int:
    """Up to eight bytes as one number, to compare with a keyword such as `int.from_bytes(b"TYPE")`."""
    word = 0
    for at in range(start, min(end, start + 8)):
        word = word << 8 | byte(text, at)
    return word


@step
def set_bounds(bounds: Ids, field: int, row: int, start: int, end: int) -> None:
    """Records where a cell lies, in a table of fields × rows."""
    bounds[field, np.uint64(row), 0], bounds[field, np.uint64(row), 1] = start, end
