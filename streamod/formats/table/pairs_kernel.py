"""Turns the key-value pairs that a scanner of JSON or logfmt finds into columns."""

import numpy as np

from streamod.core.arrays import Bytes, Ids, Indices, Records
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.words_kernel import digest

MAX_DEPTH = 32
MAX_FIELDS = 4096  # in one line; a power of two
BOOLEANS = b"01"  # to follow the text, as the cells of false and true
ABSENT, NUMBER, TEXT, NULL, TRUE, FALSE, LIST = range(7)
GOOD, BLANK, MALFORMED, TOO_DEEP, TOO_MANY_FIELDS = range(5)

FIELD = np.dtype([("hash", "u8"), ("parent", "i4"), ("start", "i4"), ("end", "i4"), ("column", "i4")])
TOKEN = np.dtype([("column", "i4"), ("kind", "i4"), ("start", "i4"), ("end", "i4")])


@step
def find_field(text: Bytes, start: int, end: int, parent: int, fields: Records, places: Indices, count: int) -> int:
    """The number of the field with this key inside `parent`. It is `count` if the field is new, or -1 if none fits."""
    key = digest(text, start, end, (parent + 1) << 32)
    place = np.int64(key >> np.uint64(32)) & (len(places) - 1)
    while places[place] >= 0:
        if fields[places[place]]["hash"] == key:
            return int(places[place])
        place = (place + 1) & (len(places) - 1)
    if count == len(fields):
        return -1
    places[place], field = count, fields[count]
    field["hash"], field["parent"], field["start"], field["end"], field["column"] = key, parent, start, end, -1
    return count


@scanning_kernel
def tabulate(tokens: Records, first_tokens: Indices, text_size: int, kinds: Bytes, bounds: Ids) -> None:
    """Sorts the tokens into tables of columns × lines, which start as zeros."""
    for line in range(len(first_tokens) - 1):
        for index in range(first_tokens[line], first_tokens[line + 1]):
            token = tokens[index]
            column, kind, start, end = np.uint64(token["column"]), token["kind"], token["start"], token["end"]
            if kind == TRUE or kind == FALSE:
                start = text_size + (kind == TRUE)
                end = start + 1
            kinds[column, line], bounds[column, line, 0] = kind, start
            bounds[column, line, 1] = start if kind == NULL or kind == LIST else end
