"""The keys under which Spark knows buckets.

Spark puts a key into the partition that its Murmur3 hash names. Plain bucket numbers collide: of 0 to 3, three share
one of four partitions. So a bucket's key is the number whose hash is the bucket's, which spreads them round-robin.
"""

from functools import cache

MOST_BUCKETS = 16_384
_SEED = 42
_RANGE = 1 << 32


@cache
def key_of(bucket: int) -> int:
    """Murmur3 of one 32-bit integer, run backwards.

    >>> key_of(-559580957)  # what Spark's hash(1) gives
    1
    """
    state = _unshifted(bucket % _RANGE, 16)
    state = _unshifted(_divided(state, 0xC2B2AE35), 13)
    state = _unshifted(_divided(state, 0x85EBCA6B), 16) ^ 4  # the length in bytes
    mixed = _turned_right(_divided(state - 0xE6546B64, 5), 13) ^ _SEED
    key = _divided(_turned_right(_divided(mixed, 0x1B873593), 15), 0xCC9E2D51)
    return key - _RANGE if key >= _RANGE // 2 else key


@cache
def bucket_with(key: int) -> int:
    return next(bucket for bucket in range(MOST_BUCKETS) if key_of(bucket) == key)


def _divided(number: int, factor: int) -> int:
    return number * pow(factor, -1, _RANGE) % _RANGE


def _turned_right(number: int, bits: int) -> int:
    return (number >> bits | number << (32 - bits)) % _RANGE


def _unshifted(number: int, bits: int) -> int:
    """Undoes `number ^= number >> bits`."""
    return number ^ number >> bits ^ number >> 2 * bits
