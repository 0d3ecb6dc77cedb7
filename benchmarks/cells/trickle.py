"""One line at a time: 2,000 a second, each in a write of its own."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.cells.files import RIVER_SCRIPT
from benchmarks.cells.streams import cpu_seconds, opened, running
from benchmarks.harness import Figure, cell
from benchmarks.inputs import as_text, fleet

LINES_A_SECOND = 2000
SECONDS = 4


def load(process: subprocess.Popen[bytes], write: Callable[[bytes], object]) -> float:
    """The share of a core, in percent, after a first second in which the series are new."""
    lines = as_text(fleet(LINES_A_SECOND * (1 + SECONDS), 100), "graphite").encode().splitlines(keepends=True)
    start = time.perf_counter()
    for number, line in enumerate(lines):
        if number == LINES_A_SECOND:
            before = cpu_seconds(process)
        time.sleep(max(start + number / LINES_A_SECOND - time.perf_counter(), 0))
        write(line)
    return 100 * (cpu_seconds(process) - before) / SECONDS


def ours(scratch: Path, kind: str) -> float:
    path = scratch / "input"
    source = {"stdin": {}, "tail": {"path": str(path)}}.get(kind, {"listen": "0"}) | {
        "type": kind,
        "format": "graphite",
    }
    with running(scratch, source) as (process, reading):
        if kind != "udp":
            with opened(kind, process, reading, path) as sender:
                return load(process, lambda line: (sender.write(line), sender.flush()))
        with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
            datagrams.connect(("127.0.0.1", int(re.search(r":(\d+)$", reading)[1])))
            return load(process, datagrams.send)


def theirs(scratch: Path) -> float:
    os.mkfifo(path := scratch / "pipe.graphite")
    command = [sys.executable, RIVER_SCRIPT, path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process, path.open("wb", buffering=0) as pipe:
        return load(process, pipe.write)


def measure(scratch: Path) -> Iterator[Figure]:
    for kind in ("stdin", "tcp", "udp", "tail"):
        with cell(work := f"Graphite over `{kind}`, 100 series, `auto`"):
            yield Figure(work, ours(scratch, kind), "% of a core")
    with cell(work := "The river script, on a pipe"):
        yield Figure(work, theirs(scratch), "% of a core")
