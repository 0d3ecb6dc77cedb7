"""Puts each record of a JSON document on a line of its own, however the document is cut into pieces."""

import numpy as np

from streamod.core.arrays import Bytes, Records
from streamod.jit.compile import scanning_kernel

STATE = np.dtype(
    [
        ("depth", np.int64),  # of open braces and brackets
        ("record_depth", np.int64),  # the depth around the record being copied, or -1
        ("list_depth", np.int64),  # the depth inside the list of records, or -1
        ("matched", np.int64),  # bytes of the last string that agree with the list's key, or -1
        ("previous", np.int64),  # the last byte that was not blank
        ("skipped", np.int64),  # other lists of objects, and envelopes without the list
        ("found", np.bool_),  # whether this envelope has shown its list
        ("in_string", np.bool_),
        ("escaped", np.bool_),
        ("indenting", np.bool_),
        ("line_open", np.bool_),
    ],
    align=True,
)
_QUOTE, _BACKSLASH, _COMMA, _SPACE, _LF, _CR = b'"\\, \n\r'
_BRACE, _BRACKET, _END_BRACE, _END_BRACKET = b"{[}]"


@scanning_kernel
def split_records(text: Bytes, states: Records, key: Bytes, key_depth: int, one_line: bool, out: Bytes) -> int:
    """Returns how much of `out` it filled, which is at most twice the text.

    The records are the items of a top-level list, and the objects at the top level. With a `key_depth`, those objects
    are envelopes, which hold their records under `key`. With `one_line`, a line end also ends a broken document.
    """
    state, size = states[0], 0
    for byte in text:
        in_record = state.record_depth >= 0
        is_item = state.depth == state.list_depth
        copied, ends = in_record or is_item or state.depth == 0, False
        if byte == _LF or byte == _CR:
            state.in_string = state.escaped = False
            if one_line:
                state.depth, state.record_depth, state.list_depth = 0, -1, -1
            copied, ends, state.indenting = False, state.depth == 0, True
        elif state.in_string:
            state.in_string = state.escaped or byte != _QUOTE
            state.escaped = byte == _BACKSLASH and not state.escaped
            if state.in_string and not copied:
                agrees = 0 <= state.matched < len(key) and key[state.matched] == byte
                state.matched = state.matched + 1 if agrees else -1
        elif byte <= _SPACE:
            copied = in_record and not state.indenting
        else:
            if byte == _QUOTE:
                state.in_string, state.matched = True, 0
            elif byte == _COMMA and is_item:
                copied, ends = False, True
            elif byte == _BRACE or byte == _BRACKET:
                if in_record:
                    pass
                elif is_item or (byte == _BRACE and state.depth == key_depth == 0):
                    state.record_depth = state.depth
                elif byte == _BRACKET and (
                    state.depth == 0 or (state.depth == key_depth and state.matched == len(key))
                ):
                    copied, state.list_depth, state.found = False, state.depth + 1, True
                else:
                    state.skipped += byte == _BRACE and state.previous == _BRACKET
                    copied, state.found = False, state.found and state.depth > 0
                state.depth += 1
            elif (byte == _END_BRACE or byte == _END_BRACKET) and state.depth:
                state.depth -= 1
                if state.depth == state.record_depth:
                    ends, state.record_depth = True, -1
                elif is_item:
                    copied, ends, state.list_depth = False, True, -1
                elif state.depth == 0:
                    state.skipped += not state.found
            state.previous, state.indenting = byte, False
        if copied:
            out[size], state.line_open = byte, True
            size += 1
        if ends and state.line_open:
            out[size], state.line_open = _LF, False
            size += 1
    return size
