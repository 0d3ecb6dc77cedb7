"""Measures the problems stage: its budget on a noisy fleet, its cost, a storm, and what it keeps of labelled events.

python -m benchmarks.problems budget [--series 10000] [--days 7] [--interval 300]
python -m benchmarks.problems speed
python -m benchmarks.problems storm
python -m benchmarks.problems events FILE.parquet ...
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from streamod.alerting.problems.settings import ProblemSettings
from streamod.core.arrays import Floats
from streamod.core.batch import Samples
from streamod.core.report import Report
from streamod.core.series import Series
from streamod.detectors.auto.model import AutoSettings
from streamod.engine.engine import Engine, build_detector
from streamod.engine.limits import Limits

START, DAY = 1_772_323_200.0, 86400
KINDS = ("gaussian", "daily", "heavy", "skewed", "counts", "rare", "wandering", "bursty")
TOLERANCE = 5  # samples on each side of a labelled event in which a line still finds it


def samples_of(series: list[Series], times: Floats, values: Floats) -> Samples:
    """`values` has a row for each time and a column for each series."""
    prints = np.arange(1, len(series) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return Samples(times, values, np.zeros(len(times), np.uint64), prints, lambda _, at: [series[i] for i in at])


def replay(batches: Iterable[Samples], per_day: float | None = 3.0) -> tuple[Report, float]:
    """The incidents and problems, and the engine's CPU seconds. Without `per_day` there is no problems stage."""
    engine = Engine([], [build_detector(AutoSettings(type="auto", name="auto"))], Limits())
    if per_day:
        engine.form_problems(ProblemSettings(per_day=per_day))
    whole, spent = Report(), 0.0
    for samples in chain(batches, [None]):
        began = time.process_time()
        report = engine.process(samples) if samples else engine.finish()
        spent += time.process_time() - began
        whole.alerts += report.alerts
        whole.problems += report.problems
    return whole, spent


def mixed_noise(count: int, steps: int, interval: float, outage: range = range(0), seed: int = 1) -> Iterator[Samples]:
    """Eight kinds of noise under one metric name, at levels from 10 to 10,000. The first series has the outage."""
    random, kinds = np.random.default_rng(seed), np.arange(count) % len(KINDS)
    series = [Series("metric", {"host": f"{KINDS[kind]}-{i}"}) for i, kind in enumerate(kinds)]
    levels, wander, burst = 10 ** random.uniform(1, 4, count), np.zeros(count), np.zeros(count)
    rows = max(200_000 // count, 1)
    for first in range(0, steps, rows):
        times = START + interval * np.arange(first, min(first + rows, steps))
        values = np.empty((len(times), count))
        for row, now in enumerate(times):
            noise = random.standard_normal(count)
            wander = 0.995 * wander + 0.02 * noise
            starts, goes_on = random.random(count) < 0.003, random.random(count) < 0.6
            burst = np.where(starts, random.lognormal(0.5, 0.7, count), burst * goes_on)
            shapes = [
                1 + 0.05 * noise,
                (1 + 0.5 * np.sin(2 * np.pi * now / DAY)) * (1 + 0.05 * noise),
                1 + 0.05 * random.standard_t(2.5, count),
                np.exp(0.6 * noise),
                random.poisson(4, count) / 4,
                random.poisson(0.02, count),
                np.exp(wander),
                1 + 0.05 * noise + burst,
            ]
            values[row] = levels * np.choose(kinds, shapes)
            values[row, 0] *= first + row not in outage
        yield samples_of(series, times, values)


def budget(count: int, days: int, interval: float, per_day: float, seed: int) -> None:
    steps = int(days * DAY / interval)
    outage = range(steps - 40, steps - 10)
    report, _ = replay(mixed_noise(count, steps, interval, outage, seed), per_day)
    opened = [line for line in report.problems if line.change == "started"]
    planted = [line for line in report.problems if line.labels["host"] == "gaussian-0" and line.value == 0]
    by_day = Counter(int((line.time - START) // DAY) for line in opened if line not in planted)
    incidents = sum(alert.change == "started" for alert in report.alerts)
    print(f"{count:,} series, {incidents:,} incidents; problems on each day: {[by_day[day] for day in range(days)]}")
    print(
        f"the outage was reported after {planted[0].time - START - outage[0] * interval:g} s" if planted else "MISSED"
    )


def speed() -> None:
    for count, steps in ((100, 20_000), (10_000, 300), (100_000, 70)):
        batches = list(mixed_noise(count, steps, 60))
        runs = [(replay(batches, None)[1], replay(batches)[1]) for _ in range(3)]
        without, with_problems = np.min(runs, axis=0)
        print(f"{count:,} series: {without:.2f} s, and {with_problems / without - 1:+.1%} with problems")


def storm() -> None:
    for count in (10_000, 100_000):
        values = 100 + np.random.default_rng(1).standard_normal((85, count))
        values[60:70] = 0
        series = [Series("requests", {"host": f"host-{i}"}) for i in range(count)]
        batches = [samples_of(series, START + 60.0 * np.array([step]), values[[step]]) for step in range(85)]
        (report, spent), (_, without) = replay(batches), replay(batches, None)
        counts = [line.incident_count for line in report.problems]
        print(f"{count:,} series: lines with {counts} incidents; {spent - without:.1f} s beside {without:.1f} s")


def events(path: Path) -> None:
    found = Counter[str]()
    for part in pl.read_parquet(path).partition_by("series"):
        times, rows = part["timestamp"].to_numpy().astype(float), np.flatnonzero(part["label"].to_numpy() > 0)
        report, _ = replay([samples_of([Series("value", {})], times, part.select("value").to_numpy().copy())])
        for name, lines in (("incidents", report.alerts), ("problems", report.problems)):
            onsets = np.searchsorted(times, [line.time for line in lines if line.change == "started"])
            for event in np.split(rows, np.flatnonzero(np.diff(rows) > 2 * TOLERANCE) + 1) if len(rows) else []:
                found[name] += bool(((onsets >= event[0] - TOLERANCE) & (onsets <= event[-1] + TOLERANCE)).any())
    print(f"{path.stem}: incidents find {found['incidents']} events, and problems {found['problems']}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["budget", "speed", "storm", "events"])
    parser.add_argument("files", nargs="*", type=Path)
    for name, default in (("series", 10_000), ("days", 7), ("interval", 300.0), ("per-day", 3.0), ("seed", 1)):
        parser.add_argument(f"--{name}", type=type(default), default=default)
    given = parser.parse_args()
    if given.what == "budget":
        budget(given.series, given.days, given.interval, given.per_day, given.seed)
    elif given.what == "events":
        for file in given.files:
            events(file)
    else:
        {"speed": speed, "storm": storm}[given.what]()
