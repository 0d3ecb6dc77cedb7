from itertools import pairwise

import numpy as np
import pytest

from streamod.core.scores import Rows, Scores
from streamod.explanation.causes import MINED_AT_ONCE, ROWS_PER_MINING, Causes
from tests.support.replay import Replay, decode

NAMES = ["cpu", "disk", "memory", "traffic"]
BY_BLAME, MINED = {"disk", "memory"}, {"cpu", "traffic"}


def batch(size, odd, seed=0):
    """Rows as a forest would judge them: it blames each feature for its own distance from the middle."""
    values = np.random.default_rng(seed).normal(size=(size, 4))
    values[:, 3] = values[:, 0] + 0.02 * values[:, 3]
    values[odd] = 1, 1.5, 1.4, -1
    rows = Rows(np.zeros(size, np.int32), np.arange(size, dtype=float), values, np.ones(size, bool))
    scores = Scores.blank(rows)
    scores.usual[:], scores.blame[:], scores.verdicts["score"] = 0, np.abs(values), 0.5
    scores.verdicts["score"][odd] = 2
    return rows, scores


def blamed(rows, scores, chosen, cuts=()):
    causes, found, chosen = Causes(NAMES), [], np.array(chosen)
    causes.state.reserve(1)
    for start, end in pairwise([0, *cuts, len(rows.slots)]):
        part = (type(whole)(*(each[start:end] for each in whole)) for whole in (rows, scores))
        found += causes.follow(*part, chosen[(chosen >= start) & (chosen < end)] - start)
    return [{cause["name"] for cause in each[:2]} for each in found]


@pytest.mark.parametrize("seed", range(5))
def test_mining_finds_the_pair_that_blame_misses_once_there_are_rows_to_compare(seed):
    assert blamed(*batch(2000, [5, 100, 1999], seed), [5, 100, 1999]) == [BY_BLAME, MINED, MINED]


def test_a_long_incident_does_not_become_its_own_company():
    assert blamed(*batch(2000, np.arange(100, 2000)), [1999]) == [MINED]


@pytest.mark.parametrize("cuts", [[], [7, 150, 151, 900]])
def test_a_storm_falls_back_to_blame_until_more_rows_have_been_scored(cuts):
    storm = [*range(100, 120 + MINED_AT_ONCE), 100 + ROWS_PER_MINING, 101 + ROWS_PER_MINING]
    wanted = [MINED] * MINED_AT_ONCE + [BY_BLAME] * 20 + [MINED, BY_BLAME]
    assert blamed(*batch(1200, storm), storm, cuts) == wanted


@pytest.mark.filterwarnings("error")
def test_a_missing_feature_is_no_cause_and_a_huge_one_is_the_first():
    rows, scores = batch(200, [199])
    rows.values[199, 1:3] = scores.blame[199, 1:3] = np.nan, 1.7e308
    rows.values[50, 0], scores.usual[199, 2] = -1e300, -1e308
    causes = Causes(NAMES)
    causes.state.reserve(1)
    (found,) = causes.follow(rows, scores, np.array([199]))
    assert (len(found), found[0]) == (3, {"name": "memory", "value": 1.7e308, "expected": -1e308})


def test_alerts_name_the_pair_however_the_input_is_cut():
    values = batch(1200, [900, 1001])[0].values
    lines = (f"{i // 2},web-{i % 2},{','.join(map(str, row))}\n" for i, row in enumerate(values))
    text = f"time,host,{','.join(NAMES)}\n{''.join(lines)}"
    detector = {"type": "gaussian", "covariance": "full", "features": NAMES}
    whole, cut = (Replay(detector).feed(decode(text, "csv", cuts)).alerts for cuts in ([], range(0, len(text), 3001)))
    assert repr(whole) == repr(cut)
    firing = [alert for alert in whole if alert["status"] == "firing"]
    assert [{cause["name"] for cause in alert["causes"][:2]} for alert in firing] == [MINED, MINED]
