"""Lets lines that trickle in gather, since a batch of one line costs as much as a batch of thousands."""

import time

from streamod.formats.reader import LineReader

GATHER_SECONDS = 0.02
AMPLE_BYTES = 2048  # it aims to let no more than this gather


class BatchDelay:
    def __init__(self, reader: LineReader, ample_bytes: int = AMPLE_BYTES) -> None:
        self._reader, self._ample_bytes = reader, ample_bytes
        self._fed_bytes, self._asked_at = reader.fed_bytes, time.monotonic()

    def pause(self) -> float:
        """Seconds until the next batch should be handed over: none after a lull, and next to none for a fast sender."""
        size, self._fed_bytes = self._reader.fed_bytes - self._fed_bytes, self._reader.fed_bytes
        before, self._asked_at = self._asked_at, time.monotonic()
        return min(GATHER_SECONDS, self._ample_bytes * (self._asked_at - before) / size) if size else 0.0
