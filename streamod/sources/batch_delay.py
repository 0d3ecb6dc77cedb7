"""Delays the next batch while lines trickle in, since a batch of one line costs as much as a batch of thousands."""

import time

from streamod.formats.reader import LineReader

MAX_DELAY_SECONDS = 0.02
TARGET_BYTES = 2048  # the delay ends when about this much has arrived


class BatchDelay:
    def __init__(self, reader: LineReader, target_bytes: int = TARGET_BYTES) -> None:
        self._reader, self._target_bytes = reader, target_bytes
        self._fed_bytes, self._asked_at = reader.fed_bytes, time.monotonic()

    def seconds(self) -> float:
        """The delay before the next batch: none after an idle period, and next to none for a fast sender."""
        size, self._fed_bytes = self._reader.fed_bytes - self._fed_bytes, self._reader.fed_bytes
        before, self._asked_at = self._asked_at, time.monotonic()
        return min(MAX_DELAY_SECONDS, self._target_bytes * (self._asked_at - before) / size) if size else 0.0
