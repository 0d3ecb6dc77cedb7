import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamod.core.series import Series
from streamod.join import feature_join
from tests.support.replay import START, Replay, decode

NAN = pytest.approx(np.nan, nan_ok=True)


def joining(**keys):
    """A replay that notes the rows which its model is given."""
    replay = Replay({"type": "gaussian", "features": ["a", "b"]} | keys)
    model, replay.rows = replay.engine.detectors[0].model, []
    run = model.run
    model.run = lambda rows: replay.rows.extend(rows.values.tolist()) or run(rows)
    return replay


def test_a_missing_cell_of_a_table_is_missing_in_its_own_row():
    replay = joining().feed(decode("a,b\n,10\n1,11\n2,\n3,13\n,14\n5,15\n6,\n")).finish()
    assert replay.rows == [[NAN, 10], [1, 11], [2, NAN], [3, 13], [NAN, 14], [5, 15], [6, NAN]]


def test_a_file_may_hold_one_metric_after_another():
    replay = joining().values(range(500), "a").values(range(1000, 1500), "b")
    assert replay.rows == [[index, 1000 + index] for index in range(500)]


def test_metrics_that_arrive_seconds_apart_need_no_setting():
    rows = [(name, 60 * turn + lag, turn) for turn in range(6) for name, lag in (("a", 0), ("b", 7))]
    del rows[4]
    replay = joining().send(rows).finish()
    assert replay.rows == [[0, 0], [1, 1], [NAN, 2], [3, 3], [4, 4], [5, 5]]
    assert np.concatenate([scored.times for scored in replay.scored]).tolist() == [7, 67, 127, 187, 247, 307]


def test_lines_without_times_are_joined_in_turn():
    text = "name,value\n" + "".join(f"{name},{turn}\n" for turn in range(4) for name in "abc")
    assert joining(features=["a", "b", "c"]).feed(decode(text)).rows == [[turn] * 3 for turn in range(4)]


def test_align_is_the_furthest_that_samples_may_be_apart():
    rows = [("a", 0, 1), ("b", 2, 1), ("a", 60, 2), ("b", 70, 2)]
    assert joining(align="5s").send(rows).finish().rows == [[1, 1], [2, NAN], [NAN, 2]]


def test_group_by_joins_series_whose_other_labels_differ():
    rows = [
        ("a", {"host": "x", "core": "all"}, 0, 1),
        ("b", {"host": "y"}, 0, 9),
        ("b", {"host": "x", "nic": "e"}, 0, 2),
    ]
    replay = joining(group_by=["host"]).send(rows)
    (scored,) = replay.scored
    assert replay.rows == [[1, 2]]
    assert Series.from_key(scored.keys[scored.slots[0]]) == Series("a+b", {"host": "x"})


def test_a_dead_metric_holds_a_live_row_up_only_briefly():
    replay = joining()
    for time in (START, START + 10):
        replay.send([("a", time, 1), ("b", time, 2)], now=time)
    assert len(replay.send([("a", START + 20, 3)], now=START + 20).tick(START + 25).rows) == 2
    assert replay.tick(START + 31).rows[2:] == [[3, NAN]]


def test_a_metric_that_is_always_late_comes_to_be_waited_for():
    replay = joining()
    for time in range(START, START + 200):
        replay.send([("a", time, time), ("b", time - 20, time - 20)], now=time).tick(time + 0.5)
    assert replay.rows[-50:] == [[time, time] for time in range(START + 130, START + 180)]


def test_waiting_samples_are_bounded(monkeypatch):
    monkeypatch.setattr(feature_join, "MOST_WAITING", 100)
    assert len(joining().values(range(1000), "a").rows) == 900


def test_calendar_features_follow_the_metrics():
    friday = START + 5 * 86400 + 13.5 * 3600
    replay = joining(calendar=["hour", "weekday", "day", "month"]).send([("a", friday, 1), ("b", friday, 2)])
    assert replay.rows == [[1, 2, 13, 4, 6, 3]]


def test_calendar_features_are_of_the_detectors_zone():
    saturday = START - 3600
    replay = joining(calendar=["hour", "weekday", "day", "month"], timezone="Asia/Tokyo")
    assert replay.send([("a", saturday, 1), ("b", saturday, 2)]).rows == [[1, 2, 8, 6, 1, 3]]


def test_features_that_never_meet_are_pointed_out():
    assert "never saw the features 'b'" in joining().values([1], "a").finish().engine.diagnostics()[0]
    apart = joining().send([("a", {"core": "0"}, 0, 1), ("b", {}, 0, 1)]).finish()
    assert "'group_by'" in apart.engine.diagnostics()[0]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xy"), st.integers(0, 30))), st.data())
def test_each_sample_lands_in_one_row_however_the_input_is_cut(samples, data):
    rows = [(name, {"host": host}, time, index) for index, (name, host, time) in enumerate(samples)]
    cut = data.draw(st.integers(0, len(rows)))
    whole = np.array(joining().send(rows).finish().rows)
    np.testing.assert_array_equal(joining().send(rows[:cut]).send(rows[cut:]).finish().rows, whole)
    assert sorted(whole[np.isfinite(whole)]) == list(range(len(rows)))


@given(st.lists(st.tuples(st.sampled_from(["ab", "ba", "a", "b", "aab"]), st.sampled_from("xy"), st.integers(0, 9))))
def test_rows_that_come_whole_are_joined_as_if_their_samples_came_singly(lines):
    samples = [(name, {"host": host}, time) for names, host, time in lines for name in names]
    rows = [(*sample, index) for index, sample in enumerate(samples)]
    whole, singly = joining().send(rows), joining()
    for row in rows:
        singly.send([row])
    np.testing.assert_array_equal(whole.rows, singly.rows)
    learned = (each.engine.detectors[0].router.groups["groups"].tolist() for each in (whole, singly))
    assert next(learned) == next(learned)


def test_an_incident_says_that_its_data_stopped_when_the_metrics_go_stale_one_after_another():
    replay = joining()
    for time, value in enumerate([*np.random.default_rng(0).normal(size=100), 90], START):
        replay.send([("a", time, value)], now=time).send([("b", time, -value)], now=time + 0.8)
    replay.tick(time + 300.5).tick(time + 301)
    assert ["stopped reporting" in line["summary"] for line in replay.alerts][-2:] == [False, True]
