"""Scrapes and sinks."""

import re
import socket
import subprocess
import threading
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.cells.streams import post_all
from benchmarks.harness import STREAMOD, Figure, Ratio, cell, write_config
from benchmarks.server import serving

SERIES = 100_000
WARM_UP = 10
DETECTOR = {"type": "zscore", "k": 5, "warm_up": WARM_UP, "resolve_after": 1, "critical_at": "never"}
Run = subprocess.Popen[bytes]


def line(series: int, value: float, second: int) -> bytes:
    return b"cpu;host=web-%d;zone=eu-%d;core=%d %g %d\n" % (series // 8, series % 3, series % 8, value, second)


@cache
def roll() -> bytes:
    return b"".join(line(series, 0, 0) for series in range(SERIES))


def everyone(value: float, second: int) -> bytes:
    return roll().replace(b" 0 0\n", b" %g %d\n" % (value, second))


def exchange(process: Run, data: bytes, alerts: int) -> float:
    """Seconds from writing the lines until their alerts are read."""
    start = time.perf_counter()
    with ThreadPoolExecutor(1) as reader:
        read = reader.submit(lambda: all(process.stdout.readline() for _ in range(alerts)))
        process.stdin.write(data)
        process.stdin.flush()
        assert read.result(), "streamod has exited"
    return time.perf_counter() - start


@contextmanager
def warmed_up(scratch: Path, *sinks: dict[str, object]) -> Iterator[tuple[Run, str]]:
    """A run that has scored every series, and its log."""
    source = {"type": "stdin", "format": "graphite"}
    config = write_config(scratch / "config.yaml", sources=[source], detectors=[DETECTOR], sinks=["stdout", *sinks])
    log, pipes = scratch / "log", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [*STREAMOD, "run", "--config", config]
    with log.open("wb") as errors, subprocess.Popen(command, stderr=errors, **pipes) as process:
        try:
            history = b"".join(everyone(49 + second % 2 * 2, second) for second in range(WARM_UP + 2))
            exchange(process, history + line(0, 500, 50) + line(0, 50, 51), alerts=2)
            yield process, log.read_text()
        finally:
            process.kill()


def scrape(url: str) -> float:
    start = time.perf_counter()
    request = urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
    return time.perf_counter() - start


def scrapes(scratch: Path, work: str, storm: bool = False, **keys: object) -> Iterator[Figure]:
    """Lines that each change an incident go in one after another, all through the first three scrapes."""
    with warmed_up(scratch, {"type": "prometheus", "listen": 0, **keys}) as (process, log):
        url = re.search(r"http://\S+/metrics", log)[0]
        if storm:
            exchange(process, everyone(1e6, 100), alerts=SERIES)
        with ThreadPoolExecutor(1) as scraper:
            seconds, delays = scraper.submit(lambda: [scrape(url) for _ in range(3)]), []
            while not seconds.done():
                delays.append(exchange(process, line(1 + len(delays), 50 if storm else 500, 200), alerts=1))
    yield Figure(f"{work}: the longest wait from a line to its alert", 1000 * max(delays), "ms", 200)
    yield Figure(f"{work}: the first scrape", 1000 * seconds.result()[0], "ms")
    yield Figure(f"{work}: a later scrape", 1000 * min(seconds.result()[1:]), "ms")


def ingest_rate(scratch: Path, *sinks: dict[str, object]) -> float:
    """Samples a second, while one series in a hundred has an incident."""
    seconds, odd = range(100, 130), range(1, SERIES, 100)
    data = b"".join(everyone(49 + second % 2 * 2, second) for second in seconds)
    with warmed_up(scratch, *sinks) as (process, _):
        spikes = b"".join(line(series, 500, 99) for series in odd)
        return SERIES * len(seconds) / exchange(process, spikes + data + line(2, 500, 200), alerts=2 * len(odd) + 1)


def ingest(scratch: Path) -> Iterator[Ratio]:
    alone, served = ingest_rate(scratch), ingest_rate(scratch, {"type": "prometheus", "listen": 0})
    yield Ratio("Ingest with the `prometheus` sink", served, "without", alone)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        hanging = (
            {"type": "webhook", "url": url, "send": "incidents"},
            {"type": "alertmanager", "urls": [url], "send": "incidents"},
        )
        yield Ratio("Ingest while a webhook and Alertmanager hang", ingest_rate(scratch, *hanging), "without", alone)


def posted(scratch: Path, sink: str, key: str, alerts: int) -> Ratio:
    """From writing the lines of a storm until the server has its alerts."""
    bodies, missing, done = [], [alerts], threading.Event()

    def take(body: bytes) -> bytes:
        bodies.append(body)
        missing[0] -= body.count(b"is 1000000")
        if missing[0] <= 0:
            done.set()
        return b""

    storm = b"".join(line(series, 1e6, 100) for series in range(1, 1 + alerts))
    with serving(take) as url, ProcessPoolExecutor(1) as peer:
        with warmed_up(scratch, {"type": sink, key: url, "send": "incidents"}) as (process, _):
            start = time.perf_counter()
            exchange(process, storm, alerts)
            done.wait()
            ours = alerts / (time.perf_counter() - start)
        peer.submit(int).result()  # starts its process
        start = time.perf_counter()
        peer.submit(post_all, f"{url}/", bodies.copy(), {}).result()
        theirs = alerts / (time.perf_counter() - start)
    return Ratio(f"A storm of {alerts:,} alerts to `{sink}`", ours, "only posting the finished bodies", theirs)


def measure(scratch: Path) -> Iterator[Ratio | Figure]:
    for work, keys in (
        ("Scrapes of 100,000 series", {}),
        ("The same, all exported", {"max_series": SERIES}),
        ("The same, all firing", {"storm": True}),
    ):
        with cell(work):
            yield from scrapes(scratch, work, **keys)
    with cell("Ingest beside sinks"):
        yield from ingest(scratch)
    for sink, key, alerts in ("webhook", "url", 5000), ("alertmanager", "urls", 50_000):
        with cell(f"A storm to `{sink}`"):
            yield posted(scratch, sink, key, alerts)
