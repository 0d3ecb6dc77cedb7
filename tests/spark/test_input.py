"""What Spark is asked to read, how it is read, and what is refused before it starts."""

import gzip
import pickle
import threading

import polars as pl
import pyarrow as pa
import pytest

from streamod.config.load import parse_config
from streamod.core.errors import ConfigError
from streamod.formats.options import FieldOptions
from streamod.formats.table.learned import Learned
from streamod.sources.file.source import FileSettings
from streamod.spark.driver import Driver, Launch
from streamod.spark.job import plan
from streamod.spark.readers import FileReader, MessageReader, TableReader
from streamod.spark.schema import label_columns
from streamod.spark.streams import streams_of
from tests.spark.fake_cluster import FakeCluster, alone, fleet, lines
from tests.support.replay import START, Replay, decode

ZSCORE = {"detectors": [{"type": "zscore", "k": 5}]}
FILES = {"type": "file", "path": "in/*.csv"}
KAFKA = {"type": "kafka", "brokers": "127.0.0.1:1", "topic": "a,b", "format": "jsonl"}


def expected():
    return lines(alone(fleet(), **ZSCORE).alerts)


def streams(*sources, folder):
    config = parse_config({"sources": list(sources)}, folder)
    return list(streams_of(config, plan(config, 2, [], True)))


def test_files_of_any_kind_are_read_and_a_bad_one_costs_only_itself(tmp_path):
    first, second, third = fleet().iter_slices(1800)
    first.write_parquet(tmp_path / "a b%3A#1.parquet")
    (tmp_path / "timeless.csv").write_text("cpu\n1\n2\n")
    third.reverse().write_ndjson(tmp_path / "c.jsonl")
    local = [f"file:{tmp_path / name}" for name in ("c.jsonl", "gone.csv", "a b%3A#1.parquet", "timeless.csv")]
    content = gzip.compress(second.write_csv().encode() + b"1,cpu,a,b,oops\n")
    remote = pa.record_batch({"path": ["s3a://store/b.csv.gz"], "length": [1], "content": [content]})
    cluster = FakeCluster(**ZSCORE)
    reader = FileReader(cluster.job, "input", FileSettings(path=tmp_path), 1000)
    cluster.read(reader, [[pa.record_batch({"path": local, "length": [1] * 4})], [remote]])
    assert lines(cluster.alerts) == expected()
    assert cluster.rejected == {"unreadable": 1, "bad_value": 1, "bad_time": 2}
    assert any(
        each.examples.get("bad_value", "").startswith("s3a://store/b.csv.gz line 1802") for each in cluster.counts
    )


@pytest.mark.parametrize("paths", [["b", "a"], ["a", "c"], ["a"]])
def test_a_checkpoint_refuses_other_paths(tmp_path, paths):
    def driver(paths):
        config = parse_config({"sources": [{"type": "file", "path": paths}]}, tmp_path)
        return Driver(config, Launch("state", None, {}, None, 1, True), threading.Event())

    saved = driver(["a", "b"])._layout
    driver(["a", "b"])._match_checkpoint(saved)
    with pytest.raises(ConfigError, match="paths and topics"):
        driver(paths)._match_checkpoint(saved)


def read_messages(format, messages, **config):
    cluster, values = FakeCluster(**config), pa.array(messages, pa.binary())
    halves = [[pa.record_batch({"value": half})] for half in (values[len(values) // 2 :], values[: len(values) // 2])]
    return cluster.read(MessageReader(cluster.job, "input", format, FieldOptions(), 10**6), halves)


def test_messages_hold_one_line_or_more():
    rows = fleet().write_ndjson().splitlines()
    cluster = read_messages("jsonl", [None, "\n".join(rows[:5]) + "\n", *rows[5:], "{oops"], **ZSCORE)
    assert lines(cluster.alerts) == expected()
    assert cluster.rejected.total() == 1


def test_counters_and_logs_keep_their_meaning_through_the_shuffle():
    counter = [f'hits_total{{host="a"}} {n * 10 + n % 3 + 900 * (n > 90)} {(START + n) * 1000}' for n in range(100)]
    log = [
        f'::1 - - [01/Mar/2026:{n // 120:02}:{n // 2 % 60:02}:00 +0000] "GET / HTTP/1.1" {500 if n == 230 else 200} 5'
        for n in range(240)
    ]
    for format, rows in (("prometheus", counter), ("access_log", log)):
        single = Replay(**ZSCORE).feed(decode("\n".join(rows), format))
        assert lines(read_messages(format, rows, **ZSCORE).alerts) == lines(single.alerts) != []


def test_labels_may_come_as_a_map():
    table = fleet()
    pairs = [[("zone", zone), ("host", host)] for host, zone in table.select("host", "zone").rows()]
    rows = table.drop("host", "zone").to_arrow().append_column("tags", pa.array(pairs, pa.map_(pa.utf8(), pa.utf8())))
    cluster = FakeCluster(**ZSCORE)
    cluster.read(TableReader(cluster.job, "input", FieldOptions()), [rows.to_batches(1000)])
    assert lines(cluster.alerts) == expected()


def test_a_schema_gives_the_label_columns_or_a_refusal():
    nested = {"labels": pa.struct({"zone": pa.utf8()}), "tags": pa.map_(pa.utf8(), pa.utf8()), "raw": pa.binary()}
    numbers = {"core": pa.int32(), "value": pa.decimal128(3, 3)}
    schema = pa.schema({"seen": pa.timestamp("us", "UTC"), "name": pa.utf8(), "host": pa.utf8(), **nested, **numbers})
    assert label_columns(schema, FieldOptions(labels=["core"]), Learned()) == ["host", "zone", "core"]
    for columns, message in (
        ({"cpu": pl.Float64}, "has no time"),
        ({"time": pl.String, "cpu": pl.String}, "no column of the DataFrame is a metric"),
    ):
        with pytest.raises(ConfigError, match=message):
            label_columns(
                pl.DataFrame(schema=columns).to_arrow(compat_level=pl.CompatLevel.oldest()).schema,
                FieldOptions(),
                Learned(),
            )


def test_paths_and_topics_become_options_of_spark(tmp_path):
    paths = ["in/*.csv", "logs/**/*.log", "s3a://store/metrics", "hdfs:///metrics", "hdfs://name:8020/metrics"]
    kafka = KAFKA | {"from": "start", "options": {"sasl.jaas.config": "hunter2", "failOnDataLoss": False}}
    *files, topic = streams(FILES | {"path": paths}, kafka, folder=tmp_path)
    assert [each.options["path"] for each in files] == [
        f"file://{tmp_path}/in/*.csv",
        f"file://{tmp_path}/logs",
        *paths[2:],
    ]
    assert files[1].options["pathGlobFilter"] == "*.log"
    assert {"subscribe": "a,b", "startingOffsets": "earliest"}.items() <= topic.options.items()
    assert topic.options["kafka.sasl.jaas.config"] == "hunter2"
    assert topic.options["failOnDataLoss"] == "false"
    assert b"hunter2" not in pickle.dumps(topic.reader)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"state": {"path": "state"}}, "state: Spark keeps the state"),
        ({"sources": [FILES, "host"]}, r"sources\[1\]: Spark reads only 'file' and 'kafka'"),
        ({"sources": [FILES | {"type": "tail"}]}, "would miss lines added later"),
        ({"sources": [FILES | {"format": "statsd"}]}, "have no time"),
        ({"sources": [FILES | {"path": "**/a/*.csv"}]}, "only before the file's name"),
        ({"sources": [KAFKA | {"format": "csv"}]}, "no header"),
        ({"sources": [KAFKA | {"options": {"sasl.password": "x"}}]}, "Java client"),
        ({"sources": [KAFKA | {"options": {"subscribePattern": ".*"}}]}, "under 'topic'"),
        ({"sinks": [{"type": "scores", "path": "scores.csv"}]}, "only alerts reach the driver"),
        ({"sources": [FILES | {"path": "."}]}, "would be read as input"),
        ({"limits": {"memory": "3GB"}}, "use more buckets"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_spark_starts(config, message):
    with pytest.raises(ConfigError, match=message):
        Driver(
            parse_config({"sources": [FILES]} | config), Launch("state", None, {}, None, 1, False), threading.Event()
        )
