"""A pipe, line by line as it arrives."""

import fcntl
import os
import select
import stat
import sys
import time
from contextlib import suppress

from streamod.core.errors import InputError
from streamod.formats.reader import LineReader, Stream
from streamod.sources.base import POLL_SECONDS, Feed, Source, drain
from streamod.sources.batch_delay import BatchDelay
from streamod.sources.text import BLOCK_BYTES, TextSourceSettings

_PIPE_BYTES = 1 << 20


class StdinSettings(TextSourceSettings):
    """Standard input, line by line as it arrives."""

    def open(self) -> Source:
        if sys.stdin is None:  # and its descriptor may belong to something else by now
            raise InputError("standard input is closed")
        kind = RedirectedFile if stat.S_ISREG(os.fstat(0).st_mode) else Pipe
        return kind(0, "stdin", self.reader())


class Pipe(Source):
    def __init__(self, descriptor: int, name: str, reader: LineReader) -> None:
        self.description = name
        self._descriptor = descriptor
        self._reader = reader
        self._stream = Stream(name)
        with suppress(OSError, AttributeError):  # only pipes on Linux can grow, which lets a fast writer run ahead
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def run(self, feed: Feed) -> None:
        delay = BatchDelay(self._reader)
        while not (self._stream.ended or feed.stopping.is_set()):
            if not self._forward(feed, POLL_SECONDS):
                feed.caught_up()
                time.sleep(delay.seconds())
        drain(lambda: not self._stream.ended and self._forward(feed, 0))
        self._reader.drop_line(self._stream, "stopped")
        feed.put(self._reader.flush())

    def _forward(self, feed: Feed, wait: float) -> bool:
        """Hands over what has arrived, and returns whether more waits behind it."""
        while self._reader.waiting_bytes < BLOCK_BYTES and not self._stream.ended and self._readable(wait):
            if data := os.read(self._descriptor, _PIPE_BYTES):
                self._reader.feed(self._stream, data)
            else:
                self._reader.end(self._stream)
            wait = 0
        feed.put(self._reader.flush())
        if self._stream.failure:
            raise self._stream.failure
        return self._readable(0)

    def _readable(self, wait: float) -> bool:
        return bool(select.select([self._descriptor], [], [], wait)[0])


class RedirectedFile(Pipe):
    live = False  # a replay, which waits for a slow sink and drops nothing
