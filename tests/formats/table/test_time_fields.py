"""A number is a time only if it behaves as one."""

import logging
from datetime import UTC, datetime, timedelta

import pytest

from tests.formats.table.test_roles import GAPS, NOISE, by_line, month, series
from tests.support.replay import START, Read

SIZES = [1.7e9, 1e9, 1.7e12]  # as large as Unix times


def day(n):
    return datetime(1985, 1, 1, tzinfo=UTC) + timedelta(days=n)


@pytest.mark.parametrize("field", ["bytes_received", "received", "response_time", "cpu_time", "render_time"])
@pytest.mark.parametrize("is_timed", [False, True])
def test_large_readings_are_scored(batches, field, is_timed):
    for size in SIZES:
        rows = [
            ({"time": START + n} if is_timed else {}) | {field: int(size * NOISE[n] / 50), "y": 1} for n in range(99)
        ]
        assert series(batches(rows)) == {field: 99, "y": 99}


def test_a_large_counter_beside_the_time_is_scored(batches):
    rows = [{"time": START + n, "received": 10**9 + GAPS[n], "y": 1} for n in range(99)]
    assert series(batches(rows)) == {"received": 99, "y": 99}


def test_a_time_near_the_rows_own_is_left_out_and_the_log_says_how_to_score_it(batches, caplog):
    rows = [{"time": START + n, "received": START + n + int(NOISE[n]), "y": 1} for n in range(99)]
    with caplog.at_level(logging.INFO):
        assert series(batches(rows)) == {"y": 99}
    assert "--values" in caplog.text


@pytest.mark.parametrize(
    ("cells", "time"),
    [
        (lambda n: {"day": int(f"{day(n):%Y%m%d}")}, day),
        (lambda n: {"x": int(f"{day(9 * n):%Y%m%d}")}, lambda n: day(9 * n)),
        (lambda n: {"month": int(f"{month(n):%Y%m}")}, month),
        (lambda n: {"time": int(f"{month(n):%Y%m}")}, month),
        (lambda n: {"year": month(n).year, "month": month(n).month}, month),
        (lambda n: {"Month": f"{month(n):%B}", "Year": month(n).year}, month),
        (lambda n: {"year": 1985, "month": 1, "day": 1 + n // 24, "hour": n % 24}, lambda n: day(n / 24)),
    ],
)
def test_dates_written_as_whole_numbers(batches, cells, time):
    found = Read(batches([cells(n) | {"v": NOISE[n]} for n in range(40)]))
    assert found.samples == [("v", time(n).timestamp(), NOISE[n]) for n in range(40)]


@pytest.mark.parametrize("field", ["created_at", "date", "ts"])
def test_a_duration_called_time_is_a_metric(batches, field):
    rows = [{field: day(n).isoformat(), "time": NOISE[n]} for n in range(40)]
    wanted = [("time", day(n).timestamp(), NOISE[n]) for n in range(40)]
    assert Read(batches(rows)).samples == by_line(rows, "jsonl").samples == wanted
