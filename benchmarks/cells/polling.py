"""Prometheus text, scrapes and queries."""

import threading
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import orjson
import polars as pl

from benchmarks.cells.prometheus import PEER, SERIES, scrapes
from benchmarks.cells.streams import cpu_seconds, running
from benchmarks.harness import STREAMOD, Ratio, best_seconds, cell, command_rate
from benchmarks.inputs import generator
from benchmarks.server import serving
from streamod.core.series import Series

PAGES = 240  # for streamod and its peer alike, since the first one costs each of them the most


def pages(count: int, stamped: bool) -> Iterator[str]:
    """The scrapes in the text format."""
    heads: list[str] = []
    for now, series in scrapes(count):
        heads = heads or [str(Series(labels.pop("__name__"), labels)) for labels in (dict(each) for each, _ in series)]
        end = f" {now}000\n" if stamped else "\n"
        yield "".join([f"{head} {value}{end}" for head, (_, value) in zip(heads, series, strict=True)])


def text(scratch: Path) -> Iterator[Ratio]:
    large, tiny, samples = scratch / "large.prom", scratch / "tiny.prom", PAGES * SERIES
    large.write_text("".join(pages(PAGES, stamped=True)))
    tiny.write_text('up{job="node"} 1 1000\n')
    peer = "a loop with `split` into river", command_rate(samples, lambda path: [*PEER, path], large, tiny)
    ours = command_rate(samples, lambda path: [*STREAMOD, "run", path], large, tiny)
    parsing = samples / best_seconds(lambda: pl.read_csv(large, separator=" ", has_header=False, quote_char=None))
    yield Ratio("Prometheus text, 10,000 series, `auto`", ours, *peer, 2, parsing)
    yield Ratio("`scrape`, 10,000 series, `auto`, by CPU time", scraped(scratch), f"{peer[0]}, on a file", peer[1], 2)


def scraped(scratch: Path) -> float:
    waiting, ready, done = iter([page.encode() for page in pages(PAGES, False)]), threading.Event(), threading.Event()

    def answer(_: object) -> bytes:
        ready.wait()
        return next(waiting, None) or done.set() or b""

    with serving(answer) as url, running(scratch, {"type": "scrape", "url": url, "interval": "50ms"}) as (process, _):
        threading.Thread(target=process.stdout.read, daemon=True).start()
        start = cpu_seconds(process)
        ready.set()
        done.wait()
        return PAGES * SERIES / (cpu_seconds(process) - start)


def queried(scratch: Path) -> Ratio:
    """A week of history for 100 series, and then a spike that shows that it has been learned."""
    replies, random, present, points = [], generator(), time.time() - 60, 7 * 1440 * 100

    def answer(form: bytes) -> bytes:
        if "query" not in (asked := dict(parse_qsl(form.decode()))):
            return b"{}"  # no metadata
        times = np.arange(float(asked["start"]), float(asked["end"]) + 1, 60)
        values = (random.normal(50, 3, (100, len(times))) + 1e6 * (times > present)).round(3).astype(str).tolist()
        result = [
            {"metric": {"__name__": "load", "host": f"web-{n}"}, "values": list(zip(times.tolist(), row, strict=True))}
            for n, row in enumerate(values)
        ]
        replies.append(orjson.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}))
        return replies[-1]

    source = {"type": "prometheus", "query": "load", "history": "7d"}
    with serving(answer) as url, running(scratch, source | {"url": url}) as (process, _):
        start = cpu_seconds(process)
        process.stdout.readline()
        ours = points / (cpu_seconds(process) - start)
    (path := scratch / "replies.json").write_bytes(b"\n".join(replies))
    (tiny := scratch / "tiny.json").write_bytes(replies[0])
    theirs = command_rate(points, lambda path: [*PEER, path], path, tiny)
    return Ratio("A range query's history, 100 series, `auto`, by CPU time", ours, "orjson into river", theirs, 2)


def measure(scratch: Path) -> Iterator[Ratio]:
    with cell("Prometheus text"):
        yield from text(scratch)
    with cell("A range query"):
        yield queried(scratch)
