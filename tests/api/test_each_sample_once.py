import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from streamod import Monitor, detect
from tests.api.test_detect import fleet, long, wide

pytestmark = pytest.mark.filterwarnings("error")
KEYS = pytest.mark.parametrize("keys", [{}, {"features": ["cpu", "load"]}], ids=["alone", "features"])


def outcome(tables, **keys):
    monitor = Monitor("gaussian", **keys)
    updates = [*map(monitor.update, tables), monitor.finish()]
    scores = pd.concat([each.scores for each in updates if len(each.scores)]).dropna(subset="score")
    scores = scores.astype({"name": str, "host": str}).sort_values(["time", "host", "name"])
    alerts = sorted((each["time"], each["id"], each["status"]) for update in updates for each in update.alerts)
    return scores.time.tolist(), scores.score.tolist(), alerts


@KEYS
@pytest.mark.parametrize("shape", [lambda frame: frame, long], ids=["wide", "long"])
@pytest.mark.parametrize("overlap", [0, 30, 1000])
@pytest.mark.parametrize("order", [1, -1])
def test_tables_may_overlap_and_run_either_way(keys, shape, overlap, order):
    frame, minutes = shape(fleet()), wide().index
    tables = [
        frame.loc[minutes[max(end - 20 - overlap, 0)] : minutes[end]][::order] for end in [*range(20, 200, 20), 199]
    ]
    assert outcome(tables, **keys) == (expected := outcome([frame], **keys))
    assert expected[2]


@KEYS
def test_shuffled_rows_get_the_scores_of_the_sorted_table(keys):
    frame = wide(40_000)
    shuffled = frame.sample(frac=1, random_state=0)
    scores = detect(shuffled, "gaussian", **keys)
    assert scores.index.unique().equals(shuffled.index)
    assert_frame_equal(scores.sort_index(kind="stable"), detect(frame, "gaussian", **keys), check_freq=False)


def test_features_that_follow_each_other_are_joined():
    stacked = wide(5000).melt(var_name="name", ignore_index=False)
    scores, expected = (detect(each, "gaussian", features=["cpu", "load"]) for each in (stacked, wide(5000)))
    np.testing.assert_array_equal(scores.sort_index().score, expected.score)


def test_samples_of_one_time_count_wherever_the_table_is_cut():
    cpu = wide().cpu.set_axis(wide().index.floor("5min"))
    monitor = Monitor("zscore")
    parts = [monitor.update(cpu.iloc[start : start + 7]).scores for start in range(0, 200, 7)]
    assert_frame_equal(pd.concat(parts), detect(cpu, "zscore"))
    assert monitor.update(cpu.iloc[-5:]).scores.score.isna().all()
    assert monitor.rejected == {"repeated": 5}


def test_an_older_table_is_skipped_with_a_warning_but_another_hosts_is_not():
    monitor, frame = Monitor("zscore", k=5), wide()[["cpu"]]
    monitor.update(frame[160:].assign(host="a"))
    with pytest.warns(UserWarning, match="2026-03-01T00:00:00Z is older than the tables before"):
        assert not monitor.update(frame[:160].assign(host="a")).alerts
    assert monitor.update(frame[:160].assign(host="b")).alerts[0]["time"] == "2026-03-01T02:30:00Z"
    assert monitor.rejected == {"late": 160}
