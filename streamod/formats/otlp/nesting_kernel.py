"""Walks the nesting of a large JSON or protobuf document without building it."""

import numpy as np

from streamod.core.arrays import Bytes, Indices
from streamod.formats.points.protobuf_kernel import NESTED, next_field
from streamod.jit.compile import kernel, scanning_kernel
from streamod.jit.words_kernel import byte

DEEPEST = 100  # as in protobuf's parser
_QUOTE, _BACKSLASH, _COMMA = b'"\\,'
_OPENING, _CLOSING = tuple(b"[{"), tuple(b"]}")


@scanning_kernel
def end_of_run(data: Bytes, start: int, most: int) -> int:
    """The end of as many comma-separated JSON values from `start` as fit in `most` bytes, or of one longer value."""
    at, depth, quoted, cut = start, 0, False, -1
    while at < len(data):
        if cut >= 0 and at - start >= most:
            return cut
        character = byte(data, at)
        if character == _QUOTE:
            quoted = not quoted
        elif quoted:
            at += character == _BACKSLASH
        elif character == _COMMA and depth == 0:
            cut = at
        else:
            depth += int(character in _OPENING) - int(character in _CLOSING)
        at += 1
    return len(data)


@kernel
def count_messages(data: Bytes, schema: Indices) -> int:
    """`schema[type, field number]` is the type of a nested message, or 0. The outermost has type 0."""
    types, ends = np.zeros(DEEPEST + 1, np.int64), np.full(DEEPEST + 1, len(data), np.int64)
    at = depth = count = 0
    while depth >= 0:
        if at >= ends[depth]:
            depth -= 1
            continue
        key, start, at = next_field(data, at, ends[depth])
        if key & 7 == NESTED and key >> 3 < schema.shape[1] and depth < DEEPEST:
            kind = schema[types[depth], key >> 3]
            if kind:
                depth += 1
                types[depth], ends[depth], at, count = kind, at, start, count + 1
    return count
