import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pydantic import ValidationError
from scipy import stats

from streamod.detectors.gaussian.chi_square import chi_square_limits
from streamod.detectors.gaussian.model import GaussianSettings
from tests.detectors.driving import capped, feed, rows_of


def scored(values, **keys):
    rows = rows_of(values)
    return feed(GaussianSettings(**keys).model(rows.values.shape[1]), rows)


def frozen(history, values, **keys):
    rows = rows_of(history)
    feed(model := GaussianSettings(**keys).model(rows.values.shape[1]), rows)
    return feed(model, rows_of(values, learn=False))


def noise(count, width=1, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width))


def correlated_noise(count, width):
    return noise(count, width) @ noise(width, width, seed=1)


def test_full_covariance_flags_the_one_row_off_a_parabola():
    table = np.array([(x, x * x + 77) for x in range(1, 50)] + [(17, 1300)])
    verdicts = frozen(table, table, covariance="full", epsilon=1e-7).verdicts
    assert np.flatnonzero(verdicts["score"] > 1).tolist() == [49]
    assert_allclose(verdicts["raw"], stats.multivariate_normal(table.mean(axis=0), np.cov(table.T)).logpdf(table))


def test_diagonal_density_is_the_product_of_the_features():
    table = correlated_noise(200, 3)
    expected = stats.norm(table.mean(axis=0), table.std(axis=0)).logpdf(table).sum(axis=1)
    assert_allclose(frozen(table, table).verdicts["raw"], expected)


@pytest.mark.parametrize("epsilon", [1e-9, 1e-2, 10])
@pytest.mark.parametrize("width", [1, 3])
def test_a_score_is_above_1_where_the_density_is_below_epsilon(epsilon, width):
    verdicts = frozen(noise(100, width), 4 * noise(500, width), covariance="full", epsilon=epsilon).verdicts
    assert ((verdicts["score"] > 1) == (verdicts["raw"] < np.log(epsilon))).all()


@pytest.mark.parametrize(
    ("covariance", "width", "half_life"),
    [("diagonal", 1, 1000), ("diagonal", 8, 1000), ("full", 2, 1000), ("full", 20, 1000), ("full", 8, 15)],
)
def test_the_false_alert_rate_holds_from_the_start(covariance, width, half_life):
    series, length, rate = 1500, 100, 0.002
    values = (correlated_noise if covariance == "full" else noise)(series * length, width)
    model = GaussianSettings(covariance=covariance, false_alert_rate=rate, half_life=half_life).model(width)
    alerts = capped(feed(model, rows_of(values, slots=np.arange(len(values)) // length))).reshape(series, length) > 1
    assert alerts[:, :25].mean() < 1.3 * rate
    assert 0.5 * rate < alerts[:, 25:].mean() < 1.3 * rate


def test_chi_square_limits_equal_scipys():
    for chance in (0.9, 1e-5, 1e-15):
        assert_allclose(chi_square_limits(chance, 200), stats.chi2.isf(chance, np.arange(1, 201)), rtol=1e-8)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.floats(-100, 100), min_size=3, max_size=3), st.floats(-1e6, 1e6))
def test_scores_do_not_depend_on_units(exponents, offset):
    values = correlated_noise(200, 3)
    converted = (values + offset) * 10.0 ** np.array(exponents)
    assert_allclose(*(capped(scored(table, covariance="full"))[10:] for table in (converted, values)), rtol=1e-4)


@pytest.mark.parametrize("keys", [{}, {"epsilon": 1e-4}, {"covariance": "full"}, {"transform": "log"}])
def test_one_metric_is_anomalous_exactly_outside_its_band(keys):
    values = np.exp(3 * noise(500, seed=1)[:, 0])
    verdicts = frozen(np.exp(noise(30)), values, **keys).verdicts
    outside = (values < verdicts["lower"]) | (values > verdicts["upper"])
    assert 0 < outside.mean() < 1
    assert (outside == (verdicts["score"] > 1)).all()


def test_a_singular_covariance_is_quiet_until_a_dependency_breaks():
    x, y = noise(5000, 2).T
    table = np.column_stack([x, np.full_like(x, 7), x, y, 3 * x - y])
    assert not (capped(scored(table, covariance="full", false_alert_rate=1e-7)) > 1).any()
    probes = [[1, 7, 1, 1, 2], [1, 7.01, 1, 1, 2], [1, 7, 1.01, 1, 2], [1, 7, 1, 1, 2.01], [np.nan, 7, 1, 1, 2.01]]
    scores = frozen(table, probes, covariance="full")
    assert (capped(scores) > 1).tolist() == [False, True, True, True, True]
    assert_allclose(scores.verdicts["raw"][0], frozen(table[:, [0, 3]], [[1, 1]], covariance="full").verdicts["raw"])


def test_blame_falls_on_the_feature_that_left_its_partners():
    table = noise(500, 1) + 0.05 * noise(500, 4, seed=1)
    scores = frozen(table, [[0.2, 0.2, 1.5, 0.2]], covariance="full")
    assert capped(scores)[0] > 1
    assert scores.blame.argmax() == 2
    assert_allclose(scores.usual[0], table.mean(axis=0))


def test_fewer_rows_than_features_are_enough_to_score():
    assert (capped(frozen(noise(6, 8), [[0] * 8, [1e4] * 8], covariance="full")) > 1).tolist() == [False, True]


def test_a_lasting_shift_becomes_normal():
    values = noise(2000)
    values[1000:] += 30
    scores = capped(scored(values, half_life=50))
    assert scores[1000] > 1
    assert (scores[1100:] < 1).all()


def test_a_transform_quiets_a_skewed_feature_and_reports_in_its_units():
    table = np.column_stack([100 * np.exp(noise(5000)), noise(5000, seed=1)])
    assert (capped(scored(table)) > 1).sum() > 20
    scores = scored(table, features=["latency", "load"], transform={"latency": "log"})
    assert not (capped(scores) > 1).any()
    assert_allclose(scores.usual[-1], [100, 0], atol=0.1, rtol=0.1)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_the_calendar_is_neither_transformed_nor_a_fault(covariance):
    hours = np.arange(10 * 1440) // 60
    table = np.column_stack([np.exp(noise(len(hours))), hours % 24, hours // 24 % 7])
    keys = {"calendar": ["hour", "weekday"], "transform": "log", "false_alert_rate": 1e-6}
    assert not (capped(scored(table, covariance=covariance, **keys)) > 1).any()


def test_with_the_calendar_a_value_can_be_odd_for_its_hour():
    hours = np.arange(5 * 1440) // 60 % 24
    table = np.column_stack([hours + noise(len(hours))[:, 0], hours])
    scores = capped(frozen(table, [[20, 20], [20, 3]], covariance="full", calendar=["hour"]))
    assert (scores > 1).tolist() == [False, True]


def test_zero_is_anomalous_under_log_and_is_not_learned():
    values = np.exp(noise(100)[:, 0])
    verdicts = scored([*values, 0, -1, 1], transform="log").verdicts
    assert (verdicts["score"][-3:] > 1).tolist() == [True, True, False]
    assert verdicts["reason"][-3:].tolist() == [1, 1, 0]
    assert verdicts[-1] == scored([*values, 1], transform="log").verdicts[-1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"epsilon": 0.1, "false_alert_rate": 0.1}, "keep one"),
        ({"transform": "squrt"}, "did you mean 'sqrt'"),
        ({"transform": {"cpu": "log"}}, "for one metric write"),
        ({"features": ["latency", "load"], "transform": {"latncy": "log"}}, "did you mean 'latency'"),
        ({"features": [f"m{n}" for n in range(257)], "covariance": "full"}, "at most 256 features"),
        ({"features": ["a", "b", "c"], "covariance": "full", "half_life": 2}, "at least 3 samples"),
    ],
)
def test_unworkable_settings_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        GaussianSettings(**keys)
