"""The Python API.

python-oam needs old libraries, so it gets an environment of its own. OAM_PYTHON may name the interpreter of one.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
from river import anomaly, base, preprocessing, proba, stream

import streamod
from benchmarks.harness import Ratio, best_seconds, cell, execute
from benchmarks.inputs import correlated, fleet, generator

ROWS = 1_000_000
LOOPED_ROWS = 20_000
FEATURES = [f"m{index}" for index in range(8)]
OAM_SCRIPT = """
import sys, time, pandas
from oam.score.isolation_path import IsolationPath
from oam.search.simple_combination import SimpleCombination
frame, start = pandas.read_csv(sys.argv[1]), time.perf_counter()
SimpleCombination(IsolationPath(256, 50), 1, 4, list(frame)).search(frame, 17)
print(time.perf_counter() - start)
"""


def measure(scratch: Path) -> Iterator[Ratio]:
    with cell("`detect`"):
        yield from detect()
    with cell("`detect` on awkward tables"):
        yield from awkward_tables()
    with cell("`Monitor`"):
        yield from small_batches()
    with cell("`score_one` and `learn_one`"):
        yield from one_at_a_time()
    with cell("`explain`"):
        yield explain(scratch)


def detect() -> Iterator[Ratio]:
    """One river loop takes the same table, through `iter_pandas`. The other is handed plain lists, made untimed."""
    for what, series in (("one series", 1), ("1,000 series", 1000)):
        frame = fleet(ROWS, series).to_pandas()[["timestamp", "value"] if series == 1 else slice(None)]
        hosts = None if series == 1 else list(zip(frame["name"], frame["host"], strict=True))
        loops = {
            "`GaussianScorer` through `iter_pandas`": best_seconds(partial(scorer_loop, frame), 1),
            "`GaussianScorer` over a list": best_seconds(partial(list_loop, frame["value"].tolist(), hosts)),
        }
        for detector in ("zscore", "auto"):
            ours = ROWS / best_seconds(partial(streamod.detect, frame, detector))
            for loop, seconds in loops.items():
                yield Ratio(f"`detect`, {what}, `{detector}`", ours, loop, ROWS / seconds, 20)
    frame = correlated(ROWS, len(FEATURES)).to_pandas()
    river = LOOPED_ROWS / best_seconds(partial(trees_loop, frame[FEATURES][:LOOPED_ROWS]))
    for detector in ("half_space_trees", "joint"):
        ours = ROWS / best_seconds(partial(streamod.detect, frame, detector, features=FEATURES))
        yield Ratio(f"`detect`, 8 features, `{detector}`", ours, "a loop over scaled `HalfSpaceTrees`", river, 20)


def awkward_tables() -> Iterator[Ratio]:
    """The loops take only the first rows, unless starting their models would then weigh more."""
    for what, table, looped, keys in (
        ("100,000 series of ten samples", fleet(ROWS, 100_000), ROWS, {"warm_up": 5}),
        ("ten long labels", fleet(ROWS, 1000, labels=10), ROWS // 10, {}),
        ("an alert storm (1% spikes)", fleet(ROWS, 1000, spikes=0.01), ROWS // 5, {}),
    ):
        frame, work = table.to_pandas(), f"`detect`, {what}, `auto`"
        labels = list(frame.columns[1:-1])
        ours = ROWS / best_seconds(partial(streamod.detect, frame, "auto", **keys))
        theirs = looped / best_seconds(partial(labelled_loop, frame[:looped], labels, {}), 1)
        yield Ratio(work, ours, "`GaussianScorer` through `iter_pandas`", theirs, 2)
        lists = table["value"].head(looped).to_list(), table.select(labels).head(looped).rows()
        theirs = looped / best_seconds(partial(list_loop, *lists), 1)
        yield Ratio(work, ours, "`GaussianScorer` over a list", theirs, 2)


def small_batches() -> Iterator[Ratio]:
    """A batch holds one sample of each series. Both sides keep their models, and give scores with an index."""
    for size, goal in ((1, None), (100, None), (1000, 2)):
        frame, monitor, models = fleet(400 * size, size).to_pandas(), streamod.Monitor("auto"), {}

        def river_update(batch: pd.DataFrame, models: dict = models) -> pd.Series:
            return pd.Series(labelled_loop(batch, ["name", "host"], models), batch.index)

        batches = [frame[start : start + size] for start in range(0, len(frame), size)]
        ours, theirs = (100 * size / seconds_a_hundred(update, batches) for update in (monitor.update, river_update))
        work = f"`Monitor`, batches of {size:,}, `auto`"
        yield Ratio(work, ours, "`GaussianScorer` through `iter_pandas`", theirs, goal)


def seconds_a_hundred(update: Callable[[pd.DataFrame], object], batches: list[pd.DataFrame]) -> float:
    """The first hundred are left out, since either side is still warming up."""
    coming = iter(batches)

    def hundred() -> None:
        for batch in islice(coming, 100):
            update(batch)

    hundred()
    return best_seconds(hundred, len(batches) // 100 - 1)


def scorer_loop(frame: pd.DataFrame) -> list[float]:
    models, scores = {}, []
    for x, _ in stream.iter_pandas(frame):
        key = x.get("name"), x.get("host")
        model = models.get(key) or models.setdefault(key, anomaly.GaussianScorer())
        scores.append(model.score_one(None, x["value"]))
        model.learn_one(None, x["value"])
    return scores


def labelled_loop(frame: pd.DataFrame, labels: list[str], models: dict) -> list[float]:
    key_of, scores = itemgetter(*labels), []
    for x, _ in stream.iter_pandas(frame):
        model = models.get(key := key_of(x)) or models.setdefault(key, anomaly.GaussianScorer())
        scores.append(model.score_one(None, x["value"]))
        model.learn_one(None, x["value"])
    return scores


def list_loop(values: list[float], keys: list[tuple[str, ...]] | None) -> list[float]:
    model, models, scores = anomaly.GaussianScorer(), {}, []
    if keys is None:
        for value in values:
            scores.append(model.score_one(None, value))
            model.learn_one(None, value)
        return scores
    for key, value in zip(keys, values, strict=True):
        model = models.get(key) or models.setdefault(key, anomaly.GaussianScorer())
        scores.append(model.score_one(None, value))
        model.learn_one(None, value)
    return scores


def trees_loop(frame: pd.DataFrame) -> list[float]:
    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(), []
    for x, _ in stream.iter_pandas(frame):
        scores.append(model.score_one(x))
        model.learn_one(x)
    return scores


def one_at_a_time() -> Iterator[Ratio]:
    """Each row is scored and then learned, on values from 0 to 1, so that river needs no scaler."""
    rows = [dict(zip(FEATURES, row, strict=True)) for row in generator().random((LOOPED_ROWS, 8)).tolist()]
    values = [{"value": row["m0"]} for row in rows]

    def rate(make: Callable[[], base.AnomalyDetector], rows: list[dict[str, float]]) -> float:
        def loop() -> None:
            for x in rows:
                model.score_one(x)
                model.learn_one(x)

        model = make()
        loop()
        return len(rows) / best_seconds(loop)

    def scorer() -> None:
        model = anomaly.GaussianScorer()
        for x in values:
            model.score_one(None, x["value"])
            model.learn_one(None, x["value"])

    def density() -> None:
        model = proba.MultivariateGaussian()
        for x in rows[:1000]:
            model(x)
            model.update(x)

    single = "`GaussianScorer`", len(values) / best_seconds(scorer)
    gaussian = "`MultivariateGaussian`", 1000 / best_seconds(density)
    trees = "`HalfSpaceTrees`, 10 trees", rate(anomaly.HalfSpaceTrees, rows)
    for name, make, data, peer, goal in (
        ("`ZScore`", streamod.ZScore, values, single, None),
        ("`Auto`", streamod.Auto, values, single, None),
        ("`Gaussian`, one metric", streamod.Gaussian, values, single, None),
        ("`Gaussian`, full, 8 features", partial(streamod.Gaussian, covariance="full"), rows, gaussian, 1),
        ("`Joint`", streamod.Joint, rows, gaussian, 1),
        ("`HalfSpaceTrees`, 10 trees", partial(streamod.HalfSpaceTrees, trees=10), rows, trees, 1),
        ("`HalfSpaceTrees`, its default", streamod.HalfSpaceTrees, rows, trees, 1),
        ("`IsolationForest`", streamod.IsolationForest, rows, trees, 1),
        ("`OneClassSVM`", streamod.OneClassSVM, rows, ("linear `OneClassSVM`", rate(anomaly.OneClassSVM, rows)), None),
    ):
        yield Ratio(f"`score_one` and `learn_one`, {name}", rate(make, data), *peer, goal)


def explain(scratch: Path) -> Ratio:
    values = generator().normal(size=(2000, 8))
    values[:, 5] = values[:, 2] + 0.1 * values[:, 5]
    values[17, [2, 5]] = np.array([1, -1])
    frame = pd.DataFrame(values, columns=FEATURES)
    frame.to_csv(scratch / "rows.csv", index=False)
    command = [os.environ.get("OAM_PYTHON") or install_oam(scratch), "-c", OAM_SCRIPT, scratch / "rows.csv"]
    theirs = float(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    ours = best_seconds(partial(streamod.explain, frame, row=17, max_size=4, search="exhaustive"))
    return Ratio("`explain`, 2,000 rows, sets of 1 to 4 of 8 columns", 1 / ours, "python-oam 0.7", 1 / theirs, 200)


def install_oam(scratch: Path) -> Path:
    python = scratch / "oam/bin/python"
    execute([sys.executable, "-m", "venv", scratch / "oam"])
    execute([python, "-m", "pip", "install", "pandas==1.5.3", "numpy==1.26.4", "tqdm"])
    execute([python, "-m", "pip", "install", "--no-deps", "python-oam==0.7"])
    return python
