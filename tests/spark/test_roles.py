"""A DataFrame's columns get the roles that one process would give them."""

import polars as pl
import pytest

from streamod.core.errors import ConfigError
from streamod.formats.options import FieldOptions
from streamod.spark.readers import TableReader
from streamod.spark.roles import roles_from_rows, roles_from_schema
from streamod.spark.schema import label_columns
from tests.spark.fake_cluster import FakeCluster, alone, fleet, lines
from tests.spark.test_input import read_messages

ZSCORE = {"detectors": [{"type": "zscore", "k": 5}]}


def numbered(name):
    return fleet().with_columns((pl.col("host").str.slice(4).cast(pl.Int32) + 101).alias(name)).drop("host", "zone")


def arrow(table):
    return table.to_arrow(compat_level=pl.CompatLevel.oldest())


def alerts(table, options, learned):
    """Each task sees one host alone, and so could not find the roles for itself."""
    cluster = FakeCluster(**ZSCORE)
    parts = [arrow(table.gather_every(6 * 3, offset)).to_batches() for offset in range(6 * 3)]
    return lines(cluster.read(TableReader(cluster.job, "input", options, learned), parts).alerts)


@pytest.mark.parametrize("name", ["host_id", "box"])
def test_a_survey_finds_numeric_ids_notes_and_the_time(name):
    table = numbered(name).with_columns(comment=pl.format("row {}", pl.int_range(pl.len())))
    expected = lines(alone(table, **ZSCORE).alerts)
    table = table.rename({"time": "recorded_at"}).with_columns(pl.from_epoch("recorded_at"))
    options, learned = roles_from_rows(arrow(table), True, FieldOptions())
    assert label_columns(arrow(table).schema, options, learned) == [name]
    assert alerts(table, options, learned) == expected != []


@pytest.mark.parametrize("name", ["host_id", "store"])
def test_in_a_stream_the_name_settles_an_id(name):
    table = numbered(name)
    with_requests = table.with_columns(request_id=pl.int_range(pl.len()))
    learned = roles_from_schema(arrow(with_requests).schema, FieldOptions())
    assert alerts(with_requests, FieldOptions(), learned) == lines(alone(table, **ZSCORE).alerts) != []


def test_a_stream_names_the_key_that_settles_a_doubtful_column(caplog):
    with pytest.raises(ConfigError, match=r"'user_id'.*'labels'.*'ignore'"):
        roles_from_schema(arrow(numbered("user_id")).schema, FieldOptions())
    roles_from_schema(arrow(numbered("user_id")).schema, FieldOptions(labels=["user_id"]))
    roles_from_schema(arrow(numbered("sensor")).schema, FieldOptions())
    assert "'sensor' is read as a metric" in caplog.text


def test_in_messages_the_name_settles_an_id():
    table = numbered("host_id")
    cluster = read_messages("jsonl", table.write_ndjson().splitlines(), **ZSCORE)
    assert lines(cluster.alerts) == lines(alone(table, **ZSCORE).alerts) != []
