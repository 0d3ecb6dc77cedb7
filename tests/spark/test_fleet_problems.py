"""The driver sends the problems of a single process."""

import threading
from contextlib import closing
from dataclasses import replace

import orjson
import polars as pl
import pytest

from streamod.config.load import parse_config
from streamod.spark.dispatch import Dispatch
from tests.spark.fake_cluster import FakeCluster, fleet, lines, problems_alone, services
from tests.support.replay import START

TABLE = services()
DRIVER = {
    "sources": [{"type": "file", "name": "input", "path": "in"}],
    "sinks": [{"type": "stdout", "send": "problems"}],
}


def minutes(first, end):
    return TABLE[60 * first : 60 * end]


@pytest.fixture
def deliver(capfd):
    """Starts a driver anew for the cluster's last micro-batch, and returns the lines that it sends."""

    def deliver(cluster, batch, saved):
        dispatch = Dispatch(parse_config(DRIVER | cluster.config), saved, threading.Event(), live=False)
        with closing(dispatch.sinks):
            dispatch.send(cluster.last_batch, batch)
        saved.update(orjson.loads(orjson.dumps(dispatch.save(closed=True))))
        return list(map(orjson.loads, capfd.readouterr().out.splitlines()))

    return deliver


@pytest.mark.parametrize(
    "config",
    [{}, {"problems": {"group_by": ["service"]}}, {"detectors": [{"type": "auto"}, {"type": "zscore", "k": 6}]}],
    ids=["defaults", "group_by", "a chosen threshold"],
)
def test_problems_are_those_of_one_process_across_restarts(config, deliver):
    cluster, saved, found = FakeCluster(**config), {}, []
    for batch, (first, end) in enumerate([(0, 101), (101, 105), (105, 152), (152, 240)]):
        cluster = cluster.restarted().send(minutes(first, end))
        found += deliver(cluster, batch, saved)
    assert lines(found) == lines(problems_alone(TABLE, **config))
    assert len({line["id"] for line in found}) >= 3


def test_a_micro_batch_that_runs_again_tells_nothing_twice_and_counts_nothing_twice(deliver):
    cluster, saved, found = FakeCluster(), {}, []
    for batch, (first, end) in enumerate([(0, 105), (105, 160), (160, 240)]):
        found += deliver(cluster.restarted().send(minutes(first, end)), batch, saved)
        cluster = cluster.restarted().send(minutes(first, end))
        assert deliver(cluster, batch, saved) == []
    assert lines(found) == lines(problems_alone(TABLE))


def test_a_micro_batch_that_runs_again_without_its_detector_ends_the_problem(deliver):
    cluster, saved = FakeCluster().send(minutes(0, 104)), {}
    (opened,) = deliver(cluster, 0, saved)
    deliver(cluster.restarted().send(minutes(104, 106)), 1, saved)
    (ended,) = deliver(cluster.restarted(detectors=[{"type": "zscore"}]).send(minutes(104, 106)), 1, saved)
    assert (ended["id"], ended["resolution"]) == (opened["id"], "config")


def test_a_sink_that_moves_to_problems_gets_the_end_of_the_incidents_that_it_had(deliver):
    cluster, saved = FakeCluster(sinks=[{"type": "stdout"}]).send(minutes(0, 104)), {}
    opened = {line["id"] for line in deliver(cluster, 0, saved)}
    cluster = cluster.restarted(detectors=[{"type": "zscore"}], sinks=DRIVER["sinks"]).send(minutes(104, 106))
    assert {line["id"] for line in deliver(cluster, 1, saved) if line["status"] == "resolved"} >= opened != set()


def test_a_renamed_detector_keeps_its_budget(deliver):
    cluster, saved = FakeCluster().send(minutes(0, 90)), {}
    deliver(cluster, 0, saved)
    cluster = cluster.restarted(detectors=[{"type": "auto", "name": "fleet"}]).send(minutes(90, 145))
    assert "s0" in {line["labels"]["service"] for line in cluster.alerts}
    assert {line["labels"]["service"] for line in deliver(cluster, 1, saved)} == {"s3"}


def test_an_incident_in_a_checkpoint_without_problems_opens_one(deliver):
    table, config = fleet(), {"detectors": [{"type": "zscore", "k": 5, "resolve_after": "20s"}]}
    before = FakeCluster(**config)
    before.scoring = replace(before.scoring, output="scores")  # which keeps no evidence
    before.send(table[: 18 * 171])  # ends in the first spike
    found = deliver(before.restarted().send(table[18 * 171 : 18 * 180]), 1, {"outages": {}})
    assert [(line["status"], line["labels"]["host"]) for line in found] == [("firing", "web-0"), ("resolved", "web-0")]


def test_a_quiet_source_is_one_problem_though_every_bucket_reports_it(deliver):
    table, saved = fleet(60), {}
    cluster = FakeCluster(live=True, detectors=[{"type": "silence", "after": "1m"}])
    assert deliver(cluster.send(table.filter(pl.col("time") < START + 100), 100), 0, saved) == []
    (opened,) = deliver(cluster.wait(130).wait(161), 1, saved)
    assert deliver(cluster, 1, saved) == []
    (ended,) = deliver(cluster.send(table.filter(pl.col("time").is_between(START + 300, START + 390)), 400), 2, saved)
    assert (ended["id"], ended["status"], ended["incident_count"]) == (opened["id"], "resolved", 1)
