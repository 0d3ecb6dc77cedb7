import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError
from river import anomaly

from streamod.core.errors import StreamodError
from streamod.detectors.river.model import RiverSettings
from tests.detectors.driving import as_table, feed, rows_of, take

SMALL_TREES = {"n_trees": 3, "height": 4, "window_size": 30}
PARAMS = {
    "HalfSpaceTrees": SMALL_TREES,
    "LODA": {"n_random_cuts": 5},
    "LocalOutlierFactor": {"n_neighbors": 3},
    "QuantileFilter": {"anomaly_detector": "GaussianScorer", "q": 0.99},
    "ThresholdFilter": {"anomaly_detector": {"model": "HalfSpaceTrees", "params": SMALL_TREES}, "threshold": 0.99},
}
every_detector = pytest.mark.parametrize("name", anomaly.__all__)


def noise(length, width=2):
    return np.random.default_rng(0).normal(1e6, 1000, size=(length, width))


def make(name, width=2, **keys):
    return RiverSettings(model=name, params=PARAMS.get(name, {}), **keys).model(width)


@every_detector
def test_it_flags_a_spike_in_unscaled_input_and_little_else(name):
    values = noise(400)
    values[-1, 1] += 50_000
    verdicts, _, blame, _ = feed(make(name), rows_of(values))
    assert verdicts["score"][-1] > 1
    assert blame[-1].argmax() == 1
    assert (verdicts["score"][50:-1] > 1).sum() <= 1


@every_detector
def test_neither_a_restore_nor_unlearned_rows_change_anything(name):
    rows = rows_of(noise(400), learn=np.arange(400) % 10 > 0)
    whole = as_table(feed(make(name, window=100), rows))
    feed(before := make(name, window=100), take(rows, rows.learn & (np.arange(400) < 270)))
    feed(after := make(name, window=100), rows_of(noise(5)))
    after.state.restore(before.state.save())
    assert_array_equal(as_table(feed(after, take(rows, slice(270, None)))), whole[270:])


@every_detector
def test_gaps_constants_and_huge_values_break_nothing(name):
    values = np.c_[noise(200), np.zeros(200)]
    values[:40, 0] = values[100::7, 1] = np.nan
    values[120:124] = [[1e300], [-1e300], [1e-300], [1e300]]
    assert not np.isnan(feed(make(name, width=3), rows_of(values)).verdicts["score"][2:]).any()


@pytest.mark.parametrize("name", ["GaussianScorer", "StandardAbsoluteDeviation"])
def test_raw_is_rivers_own_score(name):
    values, theirs, expected = noise(500, width=1), getattr(anomaly, name)(), []
    for value in values[:, 0].tolist():
        expected.append(theirs.score_one(None, value))
        theirs.learn_one(None, value)
    assert_allclose(feed(make(name, width=1), rows_of(values)).verdicts["raw"], expected)


def test_a_row_that_river_refuses_is_not_kept(monkeypatch):
    def learn_one(self, x, y):
        self.gaussian.update(y / (y != 13))

    monkeypatch.setattr(anomaly.GaussianScorer, "learn_one", learn_one)
    values, model = noise(300, width=1), make("GaussianScorer", width=1)
    wanted = feed(make("GaussianScorer", width=1), rows_of(values)).verdicts["raw"]
    feed(model, rows_of(values[:200]))
    with pytest.raises(StreamodError, match="river's GaussianScorer failed"):
        feed(model, rows_of(np.array([[1e6], [13.0]])))
    assert_array_equal(feed(model, rows_of(values[200:])).verdicts["raw"], wanted[200:])


def test_the_models_own_finding_alerts_within_every_range():
    values = np.repeat(np.random.default_rng(0).uniform(size=(600, 1)), 2, axis=1) + noise(600) * 1e-5
    values[-1] = values.min() + 0.1, values.max() - 0.1
    assert feed(make("LocalOutlierFactor"), rows_of(values)).verdicts["score"][-1] > 1


def test_the_end_of_rivers_own_warm_up_is_no_anomaly():
    verdicts = feed(RiverSettings(model="HalfSpaceTrees").model(2), rows_of(noise(400))).verdicts
    assert verdicts["raw"][249] == 0 < verdicts["raw"][250]
    assert verdicts["score"][50:].max() < 1


def test_a_burst_does_not_raise_the_limit_and_a_lasting_change_ends():
    values = noise(9000, width=1)
    values[3000:3030] += 30_000
    values[4000] += 30_000
    values[5000:] += 100_000
    score = feed(make("GaussianScorer", width=1), rows_of(values)).verdicts["score"]
    assert (score[[*range(3000, 3030), 4000, 5000]] > 1).all()
    assert (score[7500:] <= 1).all()


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("HalfSpaceTree", {}, "no 'HalfSpaceTree'; did you mean 'HalfSpaceTrees'"),
        ("loda", {}, "did you mean 'LODA'"),
        ("os.system", {}, "river.anomaly has no 'os.system'; choose from GaussianScorer"),
        ("hst", {}, "river.anomaly has no 'hst'"),
        ("LODA", {"bins": 3}, "no parameter 'bins'; did you mean 'n_bins'"),
        ("LODA", {"n_bins": "ten"}, "'n_bins' must be a whole number from 1 to 1000, not 'ten'"),
        ("OneClassSVM", {"nu": "low"}, "'nu' must be a number"),
        ("OneClassSVM", {"nu": -1}, "'nu' cannot be negative"),
        ("OneClassSVM", {"optimizer": "SGD"}, "cannot be set from a config"),
        ("HalfSpaceTrees", {"height": 40}, "from 1 to 16"),
        ("HalfSpaceTrees", {"height": 16, "n_trees": 17}, "'n_trees' can be at most 16"),
        ("HalfSpaceTrees", {"window_size": 9999}, "raise 'window'"),
        ("QuantileFilter", {"q": 0.9}, "needs 'anomaly_detector'"),
        ("QuantileFilter", {"q": 9, "anomaly_detector": "LODA"}, "refuses these 'params'"),
        ("QuantileFilter", {"q": 0.9, "anomaly_detector": {"type": "LODA"}}, "write 'anomaly_detector' like"),
        ("QuantileFilter", {"q": 0.9, "anomaly_detector": "QuantileFilter"}, "cannot hold another filter"),
    ],
)
def test_a_mistake_is_named(name, params, message):
    with pytest.raises(ValidationError, match=message):
        RiverSettings(model=name, params=params)


def test_river_is_imported_only_for_a_config_that_names_it():
    script = "import sys, streamod.detectors.river; print('river' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
