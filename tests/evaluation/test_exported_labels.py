"""Labels as trackers and spreadsheets hold them, and data that still holds its answers."""

import json
from datetime import datetime

import polars as pl
import pytest
import yaml

from streamod.evaluation.window_table import read_rows
from streamod.evaluation.window_times import read_windows
from streamod.formats.options import FieldOptions
from tests.evaluation.histories import ZSCORE, counts, history, moment, save
from tests.support.commands import backtest, command

DAY, HOUR = ("03-29 00:00+01", "03-30 00:00+02"), ("03-29 10:00+02", "03-29 11:00+02")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("date,note\n2026-03-29,outage", DAY),
        ("day\n29 March 2026", DAY),
        ("start,end\n29/03/2026,29/03/2026", DAY),
        ("start\n20260329", DAY),
        ('["2026-03-29"]', DAY),
        ("from,to\n2026-03-27 10:00,2026-03-29", ("03-27 10:00+01", DAY[1])),
        ("month\n2026-03", ("03-01 00:00+01", "04-01 00:00+02")),
        ("start,end\n2026-03-29 10:00,2026-03-29 10:59", HOUR),
        ("start,end\n20260329T100000,1774774800", HOUR),
        ("id,created_at,resolved_at\n7,2026-03-29T08:00:00Z,2026-03-29T09:00:00Z", HOUR),
        ('[{"openedAt": "2026-03-29T08:00:00Z", "closedAt": "2026-03-29T09:00:00Z"}]', HOUR),
        ("Started,Created,Resolved,Closed\n2026-03-29 10:00,2026-03-29 10:20,2026-03-29 11:00:00,2026-04-02", HOUR),
        ("date,start,end\n2026-03-29,10:00,11:00:00", HOUR),
        ("Start date,Start time,End date,End time\n2026-03-29,10:00,2026-03-29,11:00:00", HOUR),
        ("start,duration_minutes\n2026-03-29 10:00,60", HOUR),
        ("start,duration\n2026-03-29 10:00,1h", HOUR),
    ],
)
def test_a_window_covers_what_was_written(tmp_path, text, expected):
    (tmp_path / "labels").write_text(text)
    (window,) = read_windows(read_rows(tmp_path / "labels"), FieldOptions(timezone="Europe/Berlin"))
    assert window == pytest.approx([datetime.fromisoformat(f"2026-{each}").timestamp() for each in expected], abs=0.002)


def test_a_labelled_day_finds_its_spike_and_leaves_the_next_day_alone(tmp_path):
    (tmp_path / "days.csv").write_text("date\n2026-03-02\n")
    path = save(tmp_path, history([1440 + 800, 2880 + 30], rows=4000))
    assert counts(backtest(path, *ZSCORE, "--labels", tmp_path / "days.csv")) == (1, 0, 1)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("is_anomaly", [1, 0]),
        ("Label", [1, 0]),
        ("outlier", [True, False]),
        ("class", ["anomaly", "normal"]),
        ("anomaly_type", ["spike", None]),
    ],
)
def test_the_answers_are_not_scored(tmp_path, name, words):
    table = history([300], [(300, 305), (700, 705)])
    path = save(tmp_path, table.with_columns(pl.col("label").replace_strict([1, 0], words)).rename({"label": name}))
    (labels := tmp_path / "windows.csv").write_text(
        f"start,end\n{moment(300)},{moment(305)}\n{moment(700)},{moment(705)}"
    )
    found = backtest(path, *ZSCORE, "--labels", labels)
    assert (counts(found), found["series"]) == ((1, 1, 0), 1)
    tuned = command("tune", path, *ZSCORE, "--alerts-per-day", 5)
    assert yaml.safe_load(tuned.stdout)["sources"][0]["ignore"] == [name]
    assert f"left out the column {name!r}" in tuned.stderr


def test_a_column_that_only_has_such_a_name_is_read(tmp_path):
    hosts = (history(host=host).drop("label").rename({"host": "label", "cpu": "target"}) for host in ("web", "db"))
    assert backtest(save(tmp_path, *hosts), *ZSCORE)["series"] == 2
    assert backtest(save(tmp_path, history()), *ZSCORE, "--values", "cpu,label")["series"] == 2


@pytest.mark.parametrize(("column", "host"), [("server", "müller"), ("host", "mu\u0308ller")])
def test_a_window_finds_its_host_however_that_is_spelled(tmp_path, column, host):
    (tmp_path / "windows.json").write_text(json.dumps([{"start": moment(300), "end": moment(305), column: host}]))
    path = save(tmp_path, history([300], host="müller"), history([300], host="b"))
    assert counts(backtest(path, *ZSCORE, "--labels", tmp_path / "windows.json")) == (1, 0, 1)
