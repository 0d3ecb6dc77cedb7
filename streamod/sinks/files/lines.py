"""Writes alert lines so that a full disk or a stuck reader is never left with half of one."""

import fcntl
import os
import select
import stat
import termios
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate

import orjson

from streamod.core.alert import Alert

_FILE_WRITE_BYTES = 1 << 20


def json_line(alert: Alert) -> bytes:
    line = orjson.dumps(alert.line(), option=orjson.OPT_APPEND_NEWLINE)
    return bytes(memoryview(line))  # a copy, since orjson's own buffer is far larger than the line


def write_lines(descriptor: int, lines: Sequence[bytes]) -> Iterator[int]:
    """Yields how many more lines are whole after each write. Unbuffered, so a stuck write holds no lock."""
    data, starts = memoryview(b"".join(lines)), [0, *accumulate(map(len, lines))]
    is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
    whole = written = 0
    while whole < len(lines):
        room = _FILE_WRITE_BYTES if is_file else _atomic_bytes(descriptor)
        end = starts[max(bisect_right(starts, written + room) - 1, whole + 1)]
        try:
            written += os.write(descriptor, data[written:end])
        except BlockingIOError:  # another process has made the shared descriptor non-blocking
            select.select([], [descriptor], [])
        except OSError:
            if is_file and written > starts[whole]:
                with suppress(OSError):
                    os.ftruncate(descriptor, os.lseek(descriptor, starts[whole] - written, os.SEEK_CUR))
            raise
        before, whole = whole, bisect_right(starts, written) - 1
        yield whole - before


def _atomic_bytes(descriptor: int) -> int:
    """How much a pipe takes whole or not at all: its capacity if it is empty, and otherwise PIPE_BUF."""
    with suppress(OSError, AttributeError):  # it is no pipe, or this is not Linux
        capacity = fcntl.fcntl(descriptor, fcntl.F_GETPIPE_SZ)
        if not any(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4))):
            return capacity
    return select.PIPE_BUF
