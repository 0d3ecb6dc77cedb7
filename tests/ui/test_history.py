import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamod.core.report import Features, Report, Scored
from streamod.core.scores import VERDICT
from streamod.core.series import Series
from streamod.ui.history import History
from streamod.ui.history_kernel import MERGED, POINT, TIERS, thin
from streamod.ui.ranking import rank
from tests.support.alerts import alert

KEYS = [Series("cpu", {"host": f"web-{n}"}).key() for n in range(40)]


def budget(buffers, ring):
    return buffers * ring * TIERS * POINT.itemsize


def scored(slots, values, start=0, keys=KEYS, scores=0.5, features=None):
    slots, verdicts = np.array(slots, np.int32), np.zeros(len(slots), VERDICT)
    verdicts["score"] = scores
    times = start + np.arange(len(slots), dtype=float)
    return Report(scored=[Scored("z", keys, slots, times, np.array(values, float), verdicts, slots, features)])


def points(history, slot, detector="z"):
    return history.chart(detector, KEYS[slot], [], 5).subplots[""]


@given(st.integers(1, 700), st.integers(0, 699), st.sampled_from([4, 8, 64]), st.integers(0, 7))
def test_thinning_keeps_a_spike_and_the_latest_samples_however_others_crowd_in(count, at, ring, others):
    history, values, at = History(budget(8, ring)), np.random.default_rng(count).random(count), at % count
    values[at] = 9
    history.update([scored([0] * count, values, scores=values)])
    for slot in range(1, others + 1):
        history.update([scored([slot] * 50, [-slot] * 50)])
    kept = points(history, 0)
    assert kept["high"].max() == kept["score"].max() == 9
    assert kept["time"][kept["high"] == 9].tolist() == [at]
    assert kept["low"].min() == values.min()
    assert kept["high"][-1] == values[-1]
    assert all(set(points(history, slot)["high"]) == {-slot} for slot in range(1, others + 1))


def test_halved_rings_hold_what_small_ones_would_have():
    values = np.random.default_rng(0).random(20_000)
    early, late = History(budget(32, 16)), History(budget(32, 16))
    crowd, stream = scored(range(32), np.zeros(32)), scored(np.arange(20_000) % 3, values, start=32)
    early.update([crowd, stream])
    late.update([scored(range(3), np.zeros(3)), stream, scored(range(3, 32), np.zeros(29))])
    for slot in range(3):
        assert points(early, slot).tolist() == points(late, slot).tolist()


def test_series_beyond_the_budget_are_ranked_and_get_a_chart_once_there_is_room():
    history = History(budget(2, MERGED))
    history.update([scored([0, 1, 2], [1, 2, 3], scores=[0.1, 0.2, 5])])
    assert [each.slot for each in rank(history.latest_scores(), [], "", 10).top] == [2, 1, 0]
    assert history.chart("z", KEYS[2], [], 5).subplots == {}
    history.update([Report(released={"z": np.array([0], np.int32)}), scored([3], [4])])
    assert history.chart("z", KEYS[0], [], 5) is None
    assert points(history, 3)["high"].tolist() == [4]
    assert points(history, 1, detector="silence")["high"].tolist() == [2]


def test_a_detector_that_is_reloaded_with_other_features_starts_afresh():
    history, table = History(budget(3, 4)), np.array([[1.0, 2.0, 3.0]])
    history.update([scored([0], [7]), scored([0], [np.nan], features=Features(["a", "b", "c"], table, -table))])
    subplots = history.chart("z", KEYS[0], ["c"], 2).subplots
    assert [(name, *subplot[["high", "expected"]].tolist()) for name, subplot in subplots.items()] == [
        ("c", (3, -3)),
        ("a", (1, -1)),
    ]


def test_a_series_that_stops_during_an_incident_leaves_the_top_until_it_returns():
    history = History(0)
    history.update([scored([0, 1], [1, 2], scores=[0.5, 9]), Report(alerts=[alert("resolved", host="web-1")])])
    assert [each.slot for each in rank(history.latest_scores(), [], "", 10).top] == [0, 1]
    history.update([scored([1], [2], scores=0.75)])
    assert [each.score for each in rank(history.latest_scores(), [], "", 10).top] == [0.75, 0.5]


def test_a_wide_band_beside_an_anomaly_does_not_cover_it():
    fewer = np.zeros(1, POINT)
    thin(np.array([(0, 9, 9, 5, 4, 6, 4), (1, 5, 5, 5, -99, 99, 0), (2, *[np.nan] * 6)], POINT), fewer)
    assert fewer.tolist() == [(0, 5, 9, 5, 4, 6, 4)]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("", [3, 1, 0, 2]),
        ("CPU web-1", [1, 0]),
        ('cpu{host="web-1"}', [0]),
        ("host=web-1", [1, 0]),
        ('é"\\', [2]),
        ("z disk", [3]),
        (".*", []),
    ],
)
def test_search_ranks_firing_series_first_and_warming_ones_last(search, found):
    named = [("cpu", "web-1"), ("cpu", "web-10"), ("cpu", 'É"\\'), ("disk", "db")]
    keys, history = [Series(name, {"host": host}).key() for name, host in named], History(0)
    history.update([scored(range(4), range(4), keys=keys, scores=[0.5, 3, np.nan, 0.1])])
    ranking = rank(history.latest_scores(), [("z", keys[3])], search, 10)
    assert ([each.slot for each in ranking.top], ranking.matching, ranking.warming_up) == (found, len(found), 1)
