"""Scans text eight bytes at a time, as one 64-bit word."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros  # private to numba, whose version is capped for it

from streamod.core.arrays import Bytes
from streamod.jit.compile import scanning_kernel, step

_EACH = np.uint64(0x0101010101010101)
_HIGH_BITS = np.uint64(0x8080808080808080)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_ZERO = ord("0")


@step
def byte(text: Bytes, at: int) -> int:
    """Indexes without the test for a negative index, which costs as much as the rest of a scan."""
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]


@step
def _word(text: Bytes, at: int) -> np.uint64:
    """The first byte is the lowest. Past the end of the text, they are 0."""
    word, first = np.uint64(0), np.uint64(at)
    if at + 8 <= len(text):
        for index in range(8):  # compiles to one load
            word |= np.uint64(text[first + np.uint64(index)]) << np.uint64(8 * index)
    else:
        for index in range(len(text) - at):
            word |= np.uint64(text[first + np.uint64(index)]) << np.uint64(8 * index)
    return word


@step
def _below(word: np.uint64, bound: int) -> np.uint64:
    """The lowest bit that is set is the high bit of the first byte below `bound`, which is at most 128."""
    return (word - _EACH * np.uint64(bound)) & ~word & _HIGH_BITS


@step
def _equal(word: np.uint64, wanted: int) -> np.uint64:
    return _below(word ^ _EACH * np.uint64(wanted), 1)


@step
def next_of(text: Bytes, at: int, bound: int, one: int, other: int) -> int:
    """The index of the next byte that is below `bound`, or is `one` or `other`. The text's end counts as a 0."""
    while True:
        word = _word(text, at)
        matches = _below(word, bound) | _equal(word, one) | _equal(word, other)
        if matches:
            return at + int(np.int64(trailing_zeros(matches)) >> 3)
        at += 8


@scanning_kernel
def count_byte(text: Bytes, wanted: int) -> int:
    total = 0
    for start in range(0, len(text) - 127, 128):
        count = np.uint8(0)  # so narrow a count lets the compiler compare many bytes at once
        for index in range(128):
            count = np.uint8(count + (text[np.uint64(start + index)] == np.uint8(wanted)))
        total += int(count)
    for at in range(len(text) & ~127, len(text)):
        total += byte(text, at) == wanted
    return total


@step
def digits(text: Bytes, at: int, end: int, number: int) -> tuple[int, int]:
    """Appends a run of digits to `number`. Returns the index after them too."""
    while at + 8 <= end:
        word = _word(text, at) ^ _EACH * np.uint64(_ZERO)
        if (word + _EACH * np.uint64(127 - 9) | word) & _HIGH_BITS:
            break
        # Digits pair up, then pairs, then fours.
        word = word * np.uint64(10 << 8 | 1) >> np.uint64(8) & np.uint64(0x00FF00FF00FF00FF)
        word = word * np.uint64(100 << 16 | 1) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
        word = word * np.uint64(10000 << 32 | 1) >> np.uint64(32)
        at, number = at + 8, number * 10**8 + int(np.int64(word))
    while at < end and 0 <= byte(text, at) - _ZERO <= 9:
        at, number = at + 1, number * 10 + byte(text, at) - _ZERO
    return at, number


@step
def _mixed(state: np.uint64, word: np.uint64) -> np.uint64:
    """The word is hashed on its own first, so that the processor need not wait for the previous word."""
    word *= _SPREAD
    return ((state << np.uint64(27) | state >> np.uint64(37)) ^ word ^ word >> np.uint64(32)) * _SPREAD


@step
def digest(text: Bytes, at: int, end: int, seed: int) -> np.uint64:
    """A 64-bit hash. Do not change it: checkpoints hold the hashes of the members of StatsD sets."""
    state = np.uint64(seed + end - at) * _SPREAD
    while at + 8 < end:
        state, at = _mixed(state, _word(text, at)), at + 8
    if at < end:
        state = _mixed(state, _word(text, at) << np.uint64(8 * (at + 8 - end)))
    return state ^ state >> np.uint64(29)
