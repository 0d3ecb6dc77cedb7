from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.replay import START, read

MOMENT = datetime(2026, 3, 14, 15, 9, tzinfo=UTC).timestamp()
BERLIN = ZoneInfo("Europe/Berlin")


def column(*cells, name="time", **options):
    return read(f"{name},v\n" + "".join(f'"{cell}",1\n' for cell in cells), **options)


def times(*cells, **options):
    return [time for _, time, _ in column(*cells, **options).samples]


@pytest.mark.parametrize(
    "cell",
    [
        *(f"{MOMENT:.0f}{zeros}" for zeros in ("", ".0", ",0", "000", "000000", "000000000")),
        "2026-03-14T15:09:00Z",
        "2026-03-14t15:09:00z",
        "2026-03-14 15:09:00",
        "2026-03-14 15:09",
        "2026-03-14T15:09:00.000000000Z",
        "2026-03-14 15:09:00,000",
        "2026-03-14T20:39:00+05:30",
        "2026-03-14T10:09:00-0500",
        "2026-03-14 16:09:00+01",
        "2026-03-14 16:09:00 +0100 CET",
        "2026-03-14 15:09:00 UTC",
        "2026-03-14 16:09:00 CET",
        "2026-03-14 08:09:00 PDT",
        "2026-03-14 11:09:00 America/New_York",
        "2026-03-14T16:09:00+01:00[Europe/Berlin]",
        "2026/03/14 15:09:00",
        "20260314T150900Z",
        "20260314150900",
        "202603141509",
        "14.03.2026 15:09",
        "14.3.26 15:09:00",
        "14/03/2026 15:09",
        "3/14/2026 3:09:00 PM",
        "3/14/26, 3:09\u202fpm",
        "14 Mar 2026 15:09",
        "14-MAR-26 15:09",
        "14. März 2026 15:09",
        "14/Mar/2026:16:09:00 +0100",
        "March 14th, 2026 at 3:09 p.m.",
        "Mar 14, 2026 @ 15:09:00.000",
        "Sat, 14 Mar 2026 15:09:00 GMT",
        "Sat Mar 14 15:09:00 UTC 2026",
        "Sat Mar 14 2026 16:09:00 GMT+0100 (Central European Standard Time)",
    ],
)
def test_spellings(cell):
    assert times(cell) == [MOMENT]


@pytest.mark.parametrize("cell", ["2026-03-01", "20260301", "2026-03", "1.3.2026", "1 March 2026", "3/1/2026 12:00 AM"])
def test_midnight(cell):
    assert times(cell, date_order="month_first") == [START]


@given(
    st.lists(st.tuples(st.datetimes(datetime(1700, 1, 1), datetime(5000, 1, 1)), st.integers(-840, 840)), min_size=9)
)
def test_iso_times_equal_pythons(pairs):
    moments = [moment.replace(tzinfo=timezone(timedelta(minutes=offset))) for moment, offset in pairs]
    assert times(*map(datetime.isoformat, moments)) == pytest.approx([each.timestamp() for each in moments], rel=1e-15)


@pytest.mark.parametrize(
    "cell",
    ["2026-02-29", "2026-13-01 00:00:00", "2026-03-01T25:00:00", "2026-03-01T10:1", "31.04.2026", "soon", "1e30", ""],
)
def test_what_is_no_time_is_rejected(cell):
    found = column(START, cell, START)
    assert (len(found.samples), found.messages) == (2, [f"input line 3: time {cell!r} is not a time"])


@pytest.mark.parametrize(
    ("cells", "name", "step"),
    [
        (["46082", "46082.0416666667"], "timestamp", 3600),
        (["46082", "46082.00069"], "timestamp", 60),
        (["46082,0", "46082,0001157407"], "timestamp", 10),
        (["46082", "46083"], "Date", 86400),
    ],
)
def test_serial_dates_of_spreadsheets(cells, name, step):
    assert times(*cells, name=name) == [START, START + step]


def test_small_numbers_are_seconds():
    assert times(0, 46082, 20260301) == [0, 46082, 20260301]
    assert times(46082.123, 46083.125) == [46082.123, 46083.125]


@pytest.mark.parametrize(
    "cells",
    [
        ["01/03/2026", "13/03/2026"],
        ["03/01/2026", "03/13/2026"],
        ["01/03/2026 00:00", "01/03/2026 23:00", "02/03/2026 00:00"],
        ["03/01/2026 00:00", "03/01/2026 23:00", "03/02/2026 00:00"],
    ],
)
def test_other_rows_show_the_date_order(cells):
    assert times(*cells)[0] == START


def test_an_unclear_date_order_is_not_guessed():
    found = column("03/03/2026", "01/03/2026")
    assert found.rejected == {"ambiguous": 1}
    assert "line 3: time '01/03/2026'" in found.messages[0]
    assert "'date_order'" in found.messages[0]
    assert times("01/03/2026", date_order="day_first") == [START]


def test_the_timezone_is_for_times_without_one():
    cells = "2026-03-14 16:09:00", "14.03.2026 16:09", "2026-03-14T15:09:00Z", MOMENT
    assert times(*cells, timezone="Europe/Berlin") == [MOMENT] * 4


def test_an_abbreviation_of_several_zones_needs_the_timezone():
    assert column("2026-03-14 20:39:00 IST").rejected == {"bad_time": 1}
    assert times("2026-03-14 20:39:00 IST", timezone="Asia/Kolkata") == [MOMENT]


def test_a_time_that_the_clocks_skipped_is_rejected():
    assert column("2026-03-29 02:30:00", timezone="Europe/Berlin").messages == [
        "input line 2: time '2026-03-29 02:30:00' is not a time in Europe/Berlin"
    ]


@pytest.mark.parametrize("step", [1200, 3600, -1200, -3600])
@pytest.mark.parametrize("by_host", [False, True])
@pytest.mark.parametrize("piece", [37, 10_000])
def test_the_repeated_hour_of_daylight_saving(step, by_host, piece):
    change = int(datetime(2026, 10, 25, 1, tzinfo=UTC).timestamp())
    moments = range(change - 7200, change + 7200, abs(step))[:: step // abs(step)]
    rows = sorted(((host, at) for at in moments for host in "ab"), key=lambda row: by_host and row[0])
    text = "time,host,v\n" + "".join(f"{datetime.fromtimestamp(at, BERLIN):%F %T},{host},1\n" for host, at in rows)
    found = read(text, cuts=range(0, len(text), piece), timezone="Europe/Berlin")
    assert [time for _, time, _ in found.samples] == [at for _, at in rows]


@pytest.mark.parametrize("header", ["date;time", "Datum;Uhrzeit", "Date;Uhrzeit", "Tag;Time"])
def test_a_date_and_a_time_of_day_in_two_columns(header):
    assert read(f"{header};v\n14.03.2026;15:09:00;1\n").samples == [("v", MOMENT, 1)]
