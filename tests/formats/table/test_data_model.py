"""Which fields are times, labels and metrics, in CSV and in JSON lines alike."""

import csv
import io
import json
import time

import pytest

from streamod.formats.clocks import ArrivalClock
from streamod.formats.options import FieldOptions
from streamod.formats.reader import LineReader, Stream
from streamod.formats.table import roles
from tests.support.replay import START, Read, read


def as_csv(records):
    writer = csv.DictWriter(text := io.StringIO(), list(records[0]))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def as_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture(params=[as_csv, as_jsonl])
def records(request):
    """Reads records in one piece, and checks that a line at a time gives the same."""

    def read_records(*rows, **options):
        text = request.param(rows)
        whole = read(text, **options)
        by_line = read(text, cuts=[at + 1 for at, byte in enumerate(text.encode()) if byte == 10], **options)
        assert (by_line.samples, by_line.rejected) == (whole.samples, whole.rejected)
        whole.samples.sort(key=lambda sample: sample[1::-1])
        return whole

    return read_records


def test_numbers_are_metrics_and_texts_are_labels(records):
    found = records({"time": START, "host": "a", "cpu": 1.5, "mem": 7})
    assert found.samples == [('cpu{host="a"}', START, 1.5), ('mem{host="a"}', START, 7)]
    assert not found.rejected


@pytest.mark.parametrize("field", ["name", "metric", "__name__", "Metric"])
def test_a_name_field_names_the_value(records, field):
    found = records({"ts": 5, field: "cpu", "value": 1}, {"ts": 6, field: "404", "value": 2})
    assert found.samples == [("cpu", 5, 1), ("404", 6, 2)]


def test_a_name_field_without_a_value_is_a_label(records):
    assert records({"ts": 5, "name": "db", "cpu": 1}).samples == [('cpu{name="db"}', 5, 1)]


@pytest.mark.parametrize("field", ["timestamp", "time", "ts", "@timestamp", "date", "datetime", "TimeStamp", "TIME"])
def test_the_usual_time_fields(records, field):
    assert records({"cpu": 1, field: START}).samples == [("cpu", START, 1)]


def test_a_named_time_field_displaces_the_usual_one(records):
    found = records({"time": "2026-01-01", "At": START, "cpu": 1}, time_field="at")
    assert found.samples == [("cpu", START, 1)]


def test_rows_without_a_time_count_from_the_epoch(records):
    assert records({"cpu": 7}, {"cpu": 8}, {"cpu": 9}).samples == [("cpu", 0, 7), ("cpu", 1, 8), ("cpu", 2, 9)]


def test_a_stream_without_times_gets_rising_arrival_times():
    reader, stream, before = LineReader(None, FieldOptions(), ArrivalClock()), Stream("input"), time.time()
    reader.feed(stream, b"1\n" * 1000)
    times = [moment for _, moment, _ in Read(reader.flush()).samples]
    assert times == sorted(set(times))
    assert before - 0.001 <= times[0] <= time.time()


def test_options_choose_labels_and_metrics(records):
    row = {"ts": 1, "core": 0, "id": "x1", "cpu": 5, "mem": 6}
    assert records(row, labels=["core"], values=["cpu"], ignore=["id"]).samples == [('cpu{core="0"}', 1, 5)]


@pytest.mark.parametrize("missing", ["nil", "NaN", "null", "N/A", "", None, "#DIV/0!"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_missing_value_is_counted_and_the_rest_of_its_row_kept(records, missing, place):
    rows = [{"ts": 0, "cpu": 5, "mem": 6}, {"ts": 1, "cpu": 5, "mem": 6}]
    rows[place]["cpu"] = missing
    found = records(*rows)
    assert sorted(found.samples) == [("cpu", 1 - place, 5), ("mem", 0, 6), ("mem", 1, 6)]
    assert found.rejected == {"missing_value": 1}
    assert found.messages[0].startswith("input line ")


def test_a_number_in_a_label_is_text_and_a_word_in_a_metric_is_rejected(records):
    found = records(
        {"ts": 0, "host": "a", "cpu": 1}, {"ts": 1, "host": 7, "cpu": 2}, {"ts": 2, "host": "a", "cpu": "high"}
    )
    assert found.samples == [('cpu{host="a"}', 0, 1), ('cpu{host="7"}', 1, 2)]
    assert found.rejected == {"bad_value": 1}


def test_a_row_with_a_bad_time_fixes_no_role(records):
    found = records({"ts": 0, "n": 1, "cpu": None}, {"ts": "soon", "n": 1, "cpu": "x"}, {"ts": 2, "n": 1, "cpu": 3})
    assert ("cpu", 2, 3) in found.samples
    assert found.rejected == {"bad_time": 1, "missing_value": 1}


def test_an_empty_label_is_no_label(records):
    found = records({"ts": 0, "host": "", "cpu": 1}, {"ts": 1, "host": "a", "cpu": 2}, {"ts": 2, "host": "", "cpu": 3})
    assert [name for name, _, _ in found.samples] == ["cpu", 'cpu{host="a"}', "cpu"]


def test_older_and_equal_times_keep_their_order():
    assert read("ts,v\n5,1\n5,2\n3,3\n").samples == [("v", 5, 1), ("v", 5, 2), ("v", 3, 3)]


def test_a_fraction_after_many_whole_numbers():
    text = "cpu\n" + "1\n" * 5000 + "1.5\n"
    assert read(text, cuts=[4000]).samples[-1] == ("cpu", 5000, 1.5)


def test_a_bare_column_is_the_series_value():
    assert read("3\n-4.5\n").samples == [("value", 0, 3), ("value", 1, -4.5)]


def test_the_number_of_field_names_is_limited(monkeypatch):
    monkeypatch.setattr(roles, "MAX_FIELDS", 2)
    found = read(as_jsonl([{"a": 1}, {"b": 1}, {"c": 1}, {"a": 2}]))
    assert [name for name, _, _ in found.samples] == ["a", "b", "a"]
    assert found.rejected == {"too_many_fields": 1}
