"""Lets lines that trickle in gather, since a batch of one line costs as much as a batch of thousands."""

import time

from streamod.formats.reader import LineReader

GATHER_SECONDS = 0.02
_AMPLE_BYTES = 2048  # a Unix socket holds only some hundred writes, however short, before it holds its sender back


class Pace:
    def __init__(self, reader: LineReader) -> None:
        self._reader = reader
        self._fed_bytes, self._asked_at = reader.fed_bytes, time.monotonic()

    def pause(self) -> float:
        """Seconds until the next batch should be handed over: none after a lull, and next to none for a fast sender."""
        size, self._fed_bytes = self._reader.fed_bytes - self._fed_bytes, self._reader.fed_bytes
        before, self._asked_at = self._asked_at, time.monotonic()
        return min(GATHER_SECONDS, _AMPLE_BYTES * (self._asked_at - before) / size) if size else 0.0
