"""A `Monitor` gives the problems of a replay."""

import pickle

import pytest

import streamod
from tests.spark.fake_cluster import lines, problems_alone, services

TABLE = services()


@pytest.mark.parametrize("settings", [None, {"group_by": ["service"], "per_day": 5}])
def test_problems_are_those_of_a_replay_wherever_the_minutes_are_cut(settings):
    monitor, found = streamod.Monitor(problems=settings), []
    for part in TABLE.iter_slices(60 * 17):
        found += monitor.update(part.to_pandas()).problems
        monitor = pickle.loads(pickle.dumps(monitor))
    assert monitor.finish().problems == []
    assert lines(found) == lines(problems_alone(TABLE, problems=settings or {}))
    assert len({line["id"] for line in found}) == (4 if settings else 3)


def test_an_update_unpacks_into_two_and_keeps_its_problems_when_pickled():
    update = streamod.Monitor().update(TABLE[: 60 * 102].to_pandas())
    scores, alerts = update
    assert (scores is update.scores, alerts is update[1]) == (True, True)
    (problem,) = pickle.loads(pickle.dumps(update)).problems
    assert (problem["status"], problem["suspects"][0]["labels"]) == ("firing", {"service": "s3"})


def test_wrong_settings_are_refused():
    with pytest.raises(streamod.ConfigError, match=r"problems.*per_day"):
        streamod.Monitor(problems={"perday": 1})
    with pytest.raises(streamod.ConfigError, match="problems"):
        streamod.Monitor(problems=3)
    with pytest.raises(streamod.ConfigError, match="use a Monitor"):
        streamod.detect(TABLE.to_pandas(), problems={})
