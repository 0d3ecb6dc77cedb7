"""Reads cells where they lie in the text. A cell is a pair of bounds: its first byte, and the one after its last.

Plain numbers are parsed here 10 times as fast as polars casts copies of the cells, and 50 times as fast as `numbers`
reads any spelling. Only those that need over 19 digits or a large exponent go to polars.
"""

import numpy as np

from streamod.core.arrays import Bytes, Fingerprints, Floats, Ids, Indices
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.words_kernel import byte, digest, digits

COPY_END = 0x1F  # the ASCII unit separator, which text does not use
_ZERO, _PLUS, _MINUS, _SPACE, _LETTER_E = b"0+- e"
_MOST_DIGITS = 19  # that 64 bits hold
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])


@step
def span(bounds: Ids, row: int) -> tuple[int, int]:
    return np.int64(bounds[row, 0]), np.int64(bounds[row, 1])  # type: ignore[return-value]


@step
def _halves(number: float) -> tuple[float, float]:
    """Two parts so short that products of them are exact."""
    scaled = number * (2.0**27 + 1)
    high = scaled - (scaled - number)
    return high, number - high


@step
def _long_quotient(whole: int, power: float) -> float:
    """Rounds once, though `whole` has more bits than a float: the remainder of a first quotient corrects it."""
    high, low = float(np.uint64(whole & ~0x7FF)), float(whole & 0x7FF)
    quotient = (high + low) / power
    product = quotient * power
    (a, b), (c, d) = _halves(quotient), _halves(power)
    lost = ((a * c - product) + a * d + b * c) + b * d
    return quotient + (((high - product) + low) - lost) / power


@step
def _unsigned_number(text: Bytes, start: int, end: int, mark: int) -> float:
    at, whole = digits(text, start, end, 0)
    count, exponent = at - start, 0
    if at < end and byte(text, at) == mark:
        after, whole = digits(text, at + 1, end, whole)
        at, count, exponent = after, count + after - at - 1, at + 1 - after
    if at + 1 < end and byte(text, at) | 0x20 == _LETTER_E:
        sign = byte(text, at + 1)
        first = at + 1 + (sign == _MINUS or sign == _PLUS)
        at, written = digits(text, first, end, 0)
        count *= at > first
        exponent += 1000 if at - first > 4 else -written if sign == _MINUS else written
    if at < end or count == 0:
        return np.nan
    while count > _MOST_DIGITS and (byte(text, start) == _ZERO or byte(text, start) == mark) and start + 1 < end:
        count, start = count - (byte(text, start) == _ZERO), start + 1
    if count > _MOST_DIGITS or abs(exponent) >= len(_EXACT_POWERS):
        return np.inf
    power = float(_EXACT_POWERS[abs(exponent)])
    if 0 <= whole <= 1 << 53:
        return whole / power if exponent < 0 else whole * power
    return _long_quotient(whole, power) if exponent <= 0 else np.inf


@scanning_kernel
def parse_numbers(text: Bytes, bounds: Ids, mark: int, numbers: Floats) -> int:
    """NaN where a cell is no number with this decimal mark. Returns how many are too long or large, and infinite."""
    hard = 0
    for row in range(len(numbers)):
        start, end = span(bounds, row)
        sign = byte(text, start) if start < end else 0
        number = _unsigned_number(text, start + (sign == _MINUS or sign == _PLUS), end, mark)
        numbers[row] = -number if sign == _MINUS else number
        hard += number == np.inf
    return hard


@scanning_kernel
def fingerprint(text: Bytes, bounds: Ids, prints: Fingerprints) -> None:
    for row in range(len(prints)):
        start, end = span(bounds, row)
        prints[row] = digest(text, start, end, 0)


@scanning_kernel
def copy_cells(text: Bytes, bounds: Ids, rows: Indices, out: Bytes) -> None:
    """Writes the cells of these rows, each with a COPY_END after it."""
    size = 0
    for row in rows:
        for at in range(bounds[row, 0], bounds[row, 1]):
            out[np.uint64(size)] = _SPACE if byte(text, at) == COPY_END else byte(text, at)
            size += 1
        out[size] = COPY_END
        size += 1
