"""What the forests and the SVM have in common."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamod.detectors import DETECTORS
from tests.detectors.driving import feed, rows_of

pytestmark = pytest.mark.parametrize("kind", ["half_space_trees", "isolation_forest", "one_class_svm"])
MONTH = 43_200


def noise(length, width=3, seed=0):
    return np.random.default_rng(seed).normal(size=(length, width))


def run(kind, values, learning=True, **keys):
    rows = rows_of(values, learn=learning)
    return feed(DETECTORS.load(kind)(**keys).model(rows.values.shape[1]), rows)


def scores(kind, values, learning=True, **keys):
    return run(kind, values, learning, **keys).verdicts["score"]


def incidents(score):
    """The rows at which one starts, after the default warm-up."""
    anomalous = 50 + np.flatnonzero(score[50:] > 1)
    return anomalous[np.diff(anomalous, prepend=-100) > 10].tolist()


def test_noise_alerts_about_once_a_month(kind):
    random = np.random.default_rng(0)
    months = [noise(MONTH, 1), noise(MONTH, 8), random.lognormal(size=(MONTH, 2)), random.poisson(5, (MONTH, 2))]
    assert sum(len(incidents(scores(kind, values))) for values in months) <= 2 * len(months)


@pytest.mark.parametrize("width", [1, 20])
def test_one_far_feature_alerts_and_is_blamed(kind, width):
    for length, distance in ((100, 50), (3000, 15)):
        values = 100 + noise(length, width)
        values[-1, 0] += distance
        verdicts, usual, blame, _ = run(kind, values)
        assert verdicts["score"][-1] > 1.2
        assert blame[-1].argmax() == 0
        assert_allclose(usual[-1], 100, atol=0.5)
    assert_array_equal(verdicts["expected"], usual[:, 0] if width == 1 else np.nan)


def test_farther_scores_higher(kind):
    values = np.r_[noise(2000), [[distance, 0, 0] for distance in (0, 3, 10, 100, 1e4)]]
    assert (np.diff(scores(kind, values, learning=np.arange(2005) < 2000)[2000:]) > 0).all()


def test_a_huge_spike_does_not_hide_a_later_one(kind):
    values = noise(1000)
    values[[500, 900], 0] = 1e6, 30
    assert {500, 900} <= set(incidents(scores(kind, values)))


def test_units_do_not_matter(kind):
    values = noise(2000)
    assert_allclose(scores(kind, values * [1e9, 1e-9, 1] + [0, 0, 1e3]), scores(kind, values), atol=1e-6)


def test_the_seed_alone_fixes_the_random_choices(kind):
    values = noise(3000)
    assert_array_equal(scores(kind, values, seed=7), scores(kind, values, seed=7))
    assert (scores(kind, values, seed=7) != scores(kind, values, seed=8))[-100:].any()


def test_a_long_burst_does_not_become_normal(kind):
    values = noise(12_000)
    for start in (4000, 10_000):
        values[start : start + 1000] = [12, 12, 0] + 0.01 * noise(1000)
    score = scores(kind, values)
    assert (score[4000:5000] > 1).all()
    assert (score[10_000:11_000] > 1).all()
    assert (score[5000:10_000] > 1).sum() <= 1


@pytest.mark.parametrize(("window", "rows_needed"), [(50_000, 2300), (200, 450)])
def test_a_lasting_change_is_one_incident_that_ends(kind, window, rows_needed):
    values = noise(10_000)
    values[5000:] += 20
    score = scores(kind, values, window=window)
    assert (score[5000:5200] > 1).all()
    assert (score[5000 + rows_needed :] > 1).mean() < 0.001


def test_a_change_that_returns_every_day_becomes_normal(kind):
    minutes = np.arange(14 * 1440)
    is_busy = (minutes > 2 * 1440) & (minutes % 1440 > 840)
    score = scores(kind, noise(len(minutes)) + 20 * is_busy[:, None])
    assert (score[is_busy][:600] > 1).all()
    assert (score[-3 * 1440 :] > 1).sum() <= 1


def test_an_occasional_count_becomes_normal_and_a_flood_does_not(kind):
    counts = np.zeros(10_000)
    counts[500::400], counts[-1] = 1, 500
    score = scores(kind, counts)
    assert score[500] > 1
    assert (score[3000:-1] <= 1).all()
    assert score[-1] > 1


def test_a_missing_feature_is_filled_in_from_those_it_moves_with(kind):
    values = 20 * np.random.default_rng(0).integers(2, size=(4000, 1)) + noise(4000)
    whole = scores(kind, values)
    values[3000::10, 0] = np.nan
    verdicts, _, blame, _ = run(kind, values)
    assert verdicts["score"][3000::10].mean() == pytest.approx(whole[3000::10].mean(), rel=0.05)
    assert np.isnan(blame[3000::10, 0]).all()


def test_a_feature_that_appears_late_is_learned_quietly(kind):
    values = 1000 + noise(3000)
    values[:1000, 0], values[-1, 0] = np.nan, 1050
    assert incidents(scores(kind, values)) == [2999]


@pytest.mark.parametrize("trained", [7, 300, 5000])
def test_a_frozen_model_never_gets_used_to_a_novelty(kind, trained):
    values = np.r_[noise(trained), 100 + noise(3000), np.zeros((1, 3))]
    score = scores(kind, values, learning=np.arange(len(values)) < trained, learn=False)
    assert (score[trained:-1] > 1).all()
    assert score[-1] < 1


def test_a_frozen_model_knows_the_end_of_its_training(kind):
    values = np.r_[noise(900), 30 + noise(60), [[30, 30, 30]]]
    frozen = run(kind, values, learning=np.arange(961) < 960, learn=False)
    assert frozen.usual[-1] == pytest.approx(values[:960].mean(axis=0), abs=0.05)
    assert frozen.verdicts["score"][-1] < 1
