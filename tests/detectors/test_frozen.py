import numpy as np
import pandas as pd
import pytest

from streamod import detect
from tests.support.commands import backtest

BOTH = {"features": ["a", "b"]}


def history(rows):
    """At a higher level for its first quarter, and again for 100 rows after its end."""
    values = np.random.default_rng(0).normal(100, 1, (rows + 100, 2))
    values[: rows // 4] += 30
    values[rows:] += 30
    values[-1] = 1000
    frame = pd.DataFrame(values, pd.date_range("2026-01-01", periods=rows + 100, freq="min", name="time"), ["a", "b"])
    return frame[:rows], frame[rows:]


@pytest.mark.parametrize(
    ("kind", "keys", "rows"),
    [
        ("zscore", {}, 20_000),
        ("auto", {}, 60_000),
        ("gaussian", BOTH, 20_000),
        ("joint", BOTH, 100_000),
        ("isolation_forest", BOTH, 400_000),
        ("river", {"model": "GaussianScorer"}, 24_000),
    ],
)
def test_all_of_the_training_counts(kind, keys, rows):
    train, later = (each[keys.get("features", "a")] for each in history(rows))
    scores = detect(later, kind, train=train, learn=False, **keys)
    assert np.flatnonzero(scores.score > 1).tolist() == [99]
    if kind == "river":  # the share of the training that lies below, which is all of it if the start is forgotten
        assert scores.raw.median() < 0.99


def test_in_a_config_too_unless_it_sets_a_half_life(tmp_path, write_config):
    train, later = history(8000)
    train.to_parquet(tmp_path / "good.parquet")
    later[:-1].to_parquet(tmp_path / "new.parquet")
    frozen = {"type": "zscore", "train": "good.parquet", "learn": False}
    config = write_config({"detectors": [frozen, frozen | {"half_life": 500}]})
    found = backtest(tmp_path / "new.parquet", "--config", config)
    assert [each["incidents"] for each in found["detectors"]] == [0, 2]
