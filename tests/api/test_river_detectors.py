import copy
import inspect
import pickle
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import anomaly, base, checks, compose, preprocessing

import streamod

ALONE = [streamod.Auto, streamod.ZScore]
TOGETHER = [streamod.Gaussian, streamod.Joint, streamod.HalfSpaceTrees, streamod.IsolationForest, streamod.OneClassSVM]
every_detector = pytest.mark.parametrize("kind", ALONE + TOGETHER)


def noise(rows, names="abc", seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(50, 2, (rows, len(names))), columns=list(names))


def score_then_learn(model, frame, times=None):
    scores = []
    for number, x in enumerate(frame.to_dict("records")):
        when = {} if times is None else {"t": times[number]}
        scores.append(model.score_one(x, **when))
        model.learn_one(x, **when)
    return np.array(scores)


def taught(model, frame):
    for x in frame.to_dict("records"):
        model.learn_one(x)
    return model


@every_detector
def test_passes_rivers_own_checks(kind, monkeypatch):
    class Payments:
        """Stands in for the data set that river would download."""

        def take(self, count):
            frame = noise(count // 4, "abcdef")
            frauds = frame.index % 70 == 69
            frame[frauds] += 30
            return zip(frame.to_dict("records"), frauds.tolist(), strict=True)

    monkeypatch.setattr("river.datasets.CreditCard", Payments)
    model = kind()
    assert isinstance(model, base.AnomalyDetector)
    assert not model._unit_test_skips()
    checks.check_estimator(model)


@pytest.mark.parametrize("keys", [{}, {"sensitivity": 2, "direction": "up", "min_deviation": "2%", "warm_up": "2h"}])
@every_detector
def test_scores_as_detect_does(kind, keys):
    names = "a" if kind in ALONE else "abc"
    frame = noise(700, names).set_axis(pd.date_range("2026-03-01", periods=700, freq="min"))
    frame.iloc[[300, 500], 0] = 90, 1e300
    if kind in TOGETHER:
        frame.iloc[[400, 401], 1] = np.nan
    wanted = streamod.detect(frame, kind.kind, features=[] if kind in ALONE else list(names), **keys).score
    assert wanted.iloc[300] > 1
    np.testing.assert_allclose(score_then_learn(kind(**keys), frame, frame.index), wanted.fillna(0), rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "names", "keys"),
    [
        (streamod.Auto, "a", {"timezone": "Europe/Berlin"}),
        (streamod.Gaussian, "ab", {"transform": "log"}),
        (streamod.Gaussian, "a", {}),
        (streamod.IsolationForest, "a", {"direction": "down", "trees": 7}),
    ],
)
def test_unusual_settings_score_as_detect_does(model, names, keys):
    frame = noise(200, names)
    wanted = streamod.detect(frame, model.kind, features=list(names) if len(names) > 1 else [], **keys).score
    np.testing.assert_allclose(score_then_learn(model(**keys), frame), wanted.fillna(0), rtol=1e-9)


@every_detector
def test_scoring_and_copying_change_nothing(kind):
    frame = noise(400)
    scoring = kind()
    score_then_learn(scoring, frame[:300])
    learning = taught(kind(), frame[:300])
    twins = [learning, pickle.loads(pickle.dumps(learning)), copy.deepcopy(scoring)]
    wanted = score_then_learn(scoring, frame[300:])
    assert wanted.min() >= 0 < wanted.max()
    for twin in twins:
        np.testing.assert_array_equal(score_then_learn(twin, frame[300:]), wanted)


@settings(max_examples=10)
@given(
    steps=st.lists(
        st.tuples(st.sampled_from(["learn", "learn", "score", "pickle"]), st.sampled_from([48, 51, 99, 1e300, np.nan])),
        min_size=20,
    )
)
@pytest.mark.parametrize("keys", [{}, {"transform": "sqrt"}], ids=["compiled", "plain"])
def test_in_any_order_of_calls_a_score_follows_from_the_rows_learned(keys, steps):
    keys = {"features": ["a", "b"], "warm_up": 4, **keys}
    model, learned = streamod.Gaussian(**keys), []
    for number, (action, value) in enumerate(steps):
        x = {"a": value, "b": number % 3}
        if action == "learn":
            model.learn_one(x)
            learned.append(x)
        elif action == "pickle":
            model = pickle.loads(pickle.dumps(model))
        else:
            wanted = streamod.Monitor("gaussian", **keys).update(pd.DataFrame([*learned, x])).scores.score
            assert model.score_one(x) == pytest.approx(wanted.fillna(0).iloc[-1])


@every_detector
def test_works_in_a_pipeline_behind_a_filter(kind):
    model = compose.Discard("host") | preprocessing.StandardScaler() | anomaly.QuantileFilter(kind(), q=0.99)
    for x in noise(600).assign(host="web-1").to_dict("records"):
        model.learn_one(x)
    verdicts = [model["QuantileFilter"].classify(model.score_one({"a": a, "b": 50, "c": 50})) for a in (50, 95)]
    assert verdicts == [False, True]


@pytest.mark.parametrize("kind", [streamod.ZScore, streamod.Gaussian, streamod.Joint])
def test_a_feature_that_appears_later_is_watched_and_the_others_are_not_forgotten(kind):
    model = taught(kind(), noise(300, "ab"))
    model.learn_one({"a": 50, "b": 50, "c": 50})
    assert model.score_one({"a": 95, "b": 50}) > 1
    taught(model, noise(300))
    assert model.score_one({"a": 50, "b": 50, "c": 50}) < 1 < model.score_one({"a": 50, "b": 50, "c": 95})


@pytest.mark.parametrize("rows", [300, 1500])
@pytest.mark.filterwarnings("ignore:.*lacks the feature")
def test_a_new_feature_starts_a_model_on_the_last_1024_rows(rows):
    early, late = noise(rows, "ab"), noise(100, seed=1)
    afresh = taught(streamod.Gaussian(features=list("abc"), half_life=100), early[-1024:])
    widened = taught(streamod.Gaussian(half_life=100), early)
    np.testing.assert_array_equal(score_then_learn(widened, late)[1:], score_then_learn(afresh, late)[1:])


@pytest.mark.parametrize("kind", [streamod.ZScore, streamod.Gaussian])
class TestInput:
    def test_listed_features_are_all_that_is_read(self, kind):
        model = taught(kind(features=["a", "b"]), noise(100).assign(host="web-1"))
        assert model.score_one({"a": 50, "b": 50, "c": 999, "host": "x"}) < 1 < model.score_one({"a": 99, "b": 50})

    @pytest.mark.parametrize("gap", [None, float("nan"), float("inf")])
    def test_a_gap_is_neither_scored_nor_learned(self, kind, gap):
        model = taught(kind(), noise(100, "a"))
        before = model.score_one({"a": 60})
        model.learn_one({"a": gap})
        assert (model.score_one({"a": gap}), model.score_one({}), model.score_one({"a": 60})) == (0, 0, before)

    @pytest.mark.parametrize("text", ["high", "50"])
    @pytest.mark.parametrize("names", ["a", "ab"])
    def test_text_is_refused_by_name(self, kind, names, text):
        model = taught(kind(), noise(100, names))
        for method in (model.score_one, model.learn_one):
            with pytest.raises(streamod.InputError, match=f"'a' is '{text}', not a number"):
                method(dict.fromkeys(names, text))

    @pytest.mark.parametrize("number", [int, np.float32, np.int64, Decimal, Fraction])
    @pytest.mark.parametrize("names", ["a", "ab"])
    def test_any_kind_of_number_will_do(self, kind, names, number):
        model = taught(kind(), noise(100, names))
        assert model.score_one(dict.fromkeys(names, number(70))) == model.score_one(dict.fromkeys(names, 70.0)) > 1

    def test_a_time_is_a_datetime_or_seconds(self, kind):
        frame, seconds = noise(100, "a"), 1_772_323_200 + np.arange(100) ** 2
        moments = [datetime.fromtimestamp(each, UTC) for each in seconds]
        by_seconds = score_then_learn(kind(half_life="10m"), frame, seconds)
        np.testing.assert_array_equal(score_then_learn(kind(half_life="10m"), frame, moments), by_seconds)
        assert not np.allclose(score_then_learn(kind(half_life="10m"), frame), by_seconds)
        with pytest.raises(streamod.InputError, match="give a datetime"):
            kind().learn_one({"a": 1}, t="noon")


def test_parameters_are_the_config_keys():
    assert inspect.signature(streamod.IsolationForest).parameters["subsample"].default == 256
    assert streamod.ZScore(k=4).clone({"warm_up": 9})._get_params().items() >= {"k": 4, "warm_up": 9}.items()
    with pytest.raises(streamod.ConfigError, match=r"^k: must be greater than 0"):
        streamod.ZScore(k=-1)
    with pytest.raises(TypeError, match=r"no parameter 'n_trees'; it has .*trees"):
        streamod.HalfSpaceTrees(n_trees=5)
