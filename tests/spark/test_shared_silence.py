"""`silence` when each bucket sees only some of a source."""

import polars as pl
import pyarrow as pa

from streamod.sources.file.source import FileSettings
from streamod.spark.readers import FileReader
from tests.spark.fake_cluster import FakeCluster, alone, fleet, lines
from tests.support.replay import START

SILENCE = {"detectors": [{"type": "silence", "after": "1m"}]}
TABLE = fleet(60)


def between(first, last):
    return pl.col("time").is_between(START + first, START + last, closed="left")


def said(cluster):
    return sorted((line["status"], line["name"], line["labels"].get("host")) for line in cluster.alerts)


def test_a_quiet_source_is_one_alert_each_time():
    cluster = FakeCluster(8, live=True, **SILENCE).send(TABLE.filter(between(0, 100)), 100).wait(130).wait(159)
    assert cluster.alerts == []
    cluster.wait(161).wait(200).send(TABLE.filter(between(300, 400)), 400).wait(430)
    single = alone(TABLE.filter(between(0, 100) | between(300, 400)), **SILENCE).alerts
    assert [(line["id"], line["status"]) for line in cluster.alerts] == [
        (each["id"], each["status"]) for each in single
    ]
    assert said(cluster.wait(470)) == [("firing", "source", None)] * 2 + [("resolved", "source", None)]


def test_a_host_alone_in_its_bucket_is_not_taken_for_the_source():
    cluster = FakeCluster(32, live=True, **SILENCE).send(TABLE.filter(between(0, 100)), 100)
    cluster.send(TABLE.filter(between(100, 170), pl.col("host") != "web-1"), 170)
    assert said(cluster) == [("firing", name, "web-1") for name in ("cpu", "memory", "requests")]


def test_gaps_in_a_replay_are_those_of_one_process():
    table = TABLE.filter(~between(100, 200), ~(between(300, 450) & (pl.col("host") == "web-2")))
    cluster = FakeCluster(8, **SILENCE).send(table.filter(between(0, 150))).send(table.filter(~between(0, 150)))
    assert lines(cluster.alerts) == lines(alone(table, **SILENCE).alerts)
    assert len(cluster.alerts) == 2 + 6


def test_the_time_that_the_job_was_down_is_no_silence():
    cluster = FakeCluster(live=True, **SILENCE).send(TABLE, 100).restarted()
    assert cluster.wait(1000).wait(1050).alerts == []
    assert said(cluster.wait(1070)) == [("firing", "source", None)]


def test_no_series_is_silent_while_a_backlog_is_read(tmp_path):
    cluster, path = FakeCluster(live=True, **SILENCE).send(TABLE.filter(between(0, 100)), 100), tmp_path / "a.csv"
    TABLE.filter(between(100, 200), pl.col("host") != "web-1").write_csv(path)
    files = [[pa.record_batch({"path": [path.as_uri()], "length": [600]})]]
    assert cluster.read(FileReader(cluster.job, "input", FileSettings(path=path), 1000), files, 200).alerts == []
    assert len(cluster.read(FileReader(cluster.job, "input", FileSettings(path=path), 9000), files, 210).alerts) == 3
