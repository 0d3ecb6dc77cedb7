"""Which fields name a series, which are scored and which is the time, where only the rows can tell."""

import csv
import io
import json
import logging
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support.replay import START, Read, Replay, read

ROWS = 240
NOISE = np.random.default_rng(0).normal(50, 3, 10 * ROWS).round(2).tolist()
GAPS = np.random.default_rng(1).integers(1, 600, 10 * ROWS).cumsum().tolist()


def as_text(rows, kind):
    if kind == "jsonl":
        return "".join(json.dumps({key: cell for key, cell in row.items() if cell is not None}) + "\n" for row in rows)
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def series(found):
    return Counter(name for name, _, _ in (found if isinstance(found, Read) else Read(found)).samples)


def by_line(rows, kind):
    text = as_text(rows, kind)
    return read(text, cuts=[at + 1 for at, byte in enumerate(text.encode()) if byte == 10])


TIMINGS = {
    "together": lambda host, n: 60 * n,
    "staggered": lambda host, n: 60 * n + 7 * host,
    "in turn": lambda host, n: 60 * n + 20 * host,
    "one after another": lambda host, n: 60 * (n + ROWS * host),
    "at random": lambda host, n: GAPS[3 * n + host],
    "together at random": lambda host, n: GAPS[n],
    "one late": lambda host, n: 60 * n if host < 2 or n >= ROWS - 9 else None,
    "with gaps": lambda host, n: 60 * n if NOISE[3 * n + host] > 47 else None,
}


def fleet(field, names, timing, by_host=False, **others):
    moments = [(TIMINGS[timing](host, n), host, n) for host in range(3) for n in range(ROWS)]
    moments = [each for each in moments if each[0] is not None]
    return [
        {"time": START + time, **{key: cell(host, n) for key, cell in others.items()}, field: names[host]}
        | {"load": round(NOISE[3 * n + host])}
        for time, host, n in (moments if by_host else sorted(moments))
    ]


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize(
    ("field", "names"),
    [("host_id", [101, 102, 103]), ("store", [1, 2, 3]), ("id", [7, 8, 9]), ("host", "abc"), ("kiste", "abc")],
)
def test_hosts_stay_apart_whenever_they_report(batches, field, names, timing):
    rows = fleet(field, names, timing)
    assert series(batches(rows)) == Counter(f'load{{{field}="{row[field]}"}}' for row in rows)


@pytest.mark.parametrize("timing", ["together", "staggered", "together at random", "one late", "with gaps"])
@pytest.mark.parametrize("by_host", [False, True])
def test_a_number_of_any_name_that_parts_the_rows_is_a_label_and_other_numbers_are_not(batches, timing, by_host):
    others = {"limit": lambda *_: 100, "cores": lambda host, _: 4 + 4 * (host > 0), "errors": lambda _, n: int(n == 70)}
    found = series(batches(fleet("CPU", [-1, 0, 1], timing, by_host, **others)))
    assert set(found) == {f'{name}{{CPU="{cpu}"}}' for name in ("load", *others) for cpu in (-1, 0, 1)}


def test_two_numbers_that_name_a_series_together(batches):
    rows = [
        {"time": START + n, "load": round(NOISE[6 * n + 3 * aisle + slot]), "aisle": aisle, "slot": slot}
        for n in range(ROWS)
        for aisle in range(2)
        for slot in range(3)
    ]
    assert series(batches(rows)) == {f'load{{aisle="{n // 3}",slot="{n % 3}"}}': ROWS for n in range(6)}


@pytest.mark.parametrize("codes", [(200, 404, 500), ("200", "404", "500"), ("ok", "slow", "error")])
@pytest.mark.parametrize("timing", ["together", "staggered", "one late"])
def test_a_status_with_rows_of_its_own_is_a_label(batches, codes, timing):
    assert set(series(batches(fleet("status", codes, timing)))) == {f'load{{status="{code}"}}' for code in codes}


@pytest.mark.parametrize("repeats", [1, 5, ROWS])
@pytest.mark.parametrize("same", [False, True])
def test_repeats_of_a_time_make_no_label_and_are_reported(batches, caplog, repeats, same):
    rows = [{"time": START + n, "orders": round(NOISE[n]), "errors": int(NOISE[-n] > 54)} for n in range(ROWS)]
    rows += [row | ({} if same else {"orders": round(NOISE[ROWS + n])}) for n, row in enumerate(rows[-repeats:])]
    assert series(batches(rows)) == {"orders": len(rows), "errors": len(rows)}
    assert "share a time" in caplog.text


NOTES = {
    "a note": ("notes", lambda n: "promo" if n == 200 else None),
    "a note of any name": ("warum", lambda n: "promo" if n == 200 else None),
    "a word of any name": ("phase", lambda n: "B" if n == 200 else "A"),
    "a word at the end": ("phase", lambda n: "B" if n >= 200 else "A"),
    "a status once": ("status", lambda n: "error" if n == 200 else "ok"),
    "a status that turns": ("status", lambda n: "error" if n >= 120 else "ok"),
    "a status that flaps": ("state", lambda n: "busy" if NOISE[n] > 50 else "idle"),
    "a status of any name": ("check", lambda n: "FAILED" if n >= 150 else "OK"),
    "free text": ("what", lambda n: f"batch {n} done"),
    "a token": ("ref", lambda n: f"x{n:x}"),
    "a row number": ("id", lambda n: n),
    "a weekday": ("weekday", lambda n: "MTWRFSU"[n % 7]),
    "a second time": ("updated", lambda n: f"2026-04-{n // 24 + 1:02} {n % 24:02}:00"),
}


def noted(case):
    field, cell = NOTES[case]
    return [{"time": START + 60 * n, "orders": 500.5 if n == 200 else NOISE[n], field: cell(n)} for n in range(ROWS)]


@pytest.mark.parametrize("case", NOTES)
def test_a_note_does_not_hide_a_spike(batches, case):
    assert series(batches(noted(case))) == {"orders": ROWS}
    assert Replay({"type": "zscore"}).feed(batches(noted(case))).alerts[0]["value"] == 500.5


@pytest.mark.parametrize("field", ["host", "kiste", "nr"])
def test_a_status_beside_a_host(batches, field):
    rows = fleet(
        field,
        [1, 2, 3] if field == "nr" else "abc",
        "together",
        status=lambda host, n: "ok" if host or n < 99 else "error",
    )
    assert set(series(batches(rows)).values()) == {ROWS}


def test_a_listed_label_is_one_whatever_it_holds(batches):
    assert series(batches(noted("a note"), labels=["notes"])) == {"orders": ROWS - 1, 'orders{notes="promo"}': 1}


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize("case", [case for case in NOTES if not case.startswith("a word")])
def test_a_stream_scores_the_row_with_the_note(kind, case):
    names = [name for name, _, _ in by_line(noted(case), kind).samples]
    assert set(names[40:]) == {"orders"}


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize(("field", "names"), [("nr", [1, 2, 3]), ("status", ["ok", "slow", "error"])])
def test_a_stream_that_merged_series_corrects_itself_and_says_so(caplog, kind, field, names):
    found = by_line(fleet(field, names, "together")[:150], kind)
    assert {name for name, time, _ in found.samples if time > START + 600} == {f'load{{{field}="{n}"}}' for n in names}
    assert f"the field '{field}' is read as a label" in caplog.text


def test_a_settled_stream_notices_a_second_host(caplog):
    text = "time,nr,load\n" + "".join(f"{n},1,{n % 7}.5\n" for n in range(9000))
    late = [f"{n},1,3.5\n{n},2,4.5\n" for n in range(9000, 9020)]
    found = read(text + "".join(late), cuts=np.cumsum([len(text), *map(len, late)]).tolist())
    assert [name for name, _, _ in found.samples[-2:]] == ['load{nr="1"}', 'load{nr="2"}']
    assert "is read as a label" in caplog.text


@pytest.mark.parametrize("cell", ["ERR", "tbd", "<1", "#WHAT", "sensor warming up", "kaputt"])
@pytest.mark.parametrize("count", [1, 150])
def test_bad_first_cells_cost_only_themselves(batches, cell, count):
    found = Read(batches([{"time": n, "cpu": cell if n < count else NOISE[n], "mem": n % 9} for n in range(ROWS)]))
    assert (series(found), found.rejected) == ({"cpu": ROWS - count, "mem": ROWS}, {"bad_value": count})


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize("cell", ["ERR", "tbd", "<1"])
def test_a_bad_first_cell_of_a_stream(kind, cell):
    found = by_line([{"time": n, "temp": NOISE[n] if n else cell, "mem": n % 9} for n in range(20)], kind)
    assert (series(found), found.rejected) == ({"temp": 19, "mem": 20}, {"bad_value": 1})


def test_a_bad_first_cell_of_a_log():
    found = read("".join(f"ts={n} took={n or 'ERR'} user=u{n}\n" for n in range(20)), "logfmt", cuts=[22])
    assert (series(found), found.rejected) == ({"lines": 20, "took": 19}, {"bad_value": 1})


def month(n):
    return datetime(2018 + n // 12, n % 12 + 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("field", "cell", "time"),
    [
        ("created", lambda n: (START + GAPS[n]) * 1000, lambda n: START + GAPS[n]),
        ("eventTime", lambda n: str(START + GAPS[n]), lambda n: START + GAPS[n]),
        ("x", lambda n: (START + 60 * n) * 10**9, lambda n: START + 60 * n),
        ("created_at", lambda n: month(n).isoformat(), lambda n: month(n).timestamp()),
        ("Monat", lambda n: f"{month(n):%Y-%m}", lambda n: month(n).timestamp()),
        ("period", lambda n: f"{month(n):%b %Y}", lambda n: month(n).timestamp()),
        ("period", lambda n: f"{month(n):%Y/%m}", lambda n: month(n).timestamp()),
        ("period", lambda n: f"{month(n):%m/%Y}", lambda n: month(n).timestamp()),
        ("period", lambda n: f"{2018 + n // 4}-Q{n % 4 + 1}", lambda n: month(3 * n).timestamp()),
        ("year", lambda n: 2018 + n, lambda n: month(12 * n).timestamp()),
        ("t", lambda n: n / 2, lambda n: n / 2),
        ("elapsed_s", lambda n: 10 * n, lambda n: 10 * n),
    ],
)
def test_the_time_is_found_under_any_name(batches, field, cell, time):
    found = Read(batches([{field: cell(n), "amount": NOISE[n]} for n in range(30)]))
    assert found.samples == [("amount", time(n), NOISE[n]) for n in range(30)]


def test_large_numbers_and_durations_are_no_time(batches):
    rows = [{"bytes": START + GAPS[n], "elapsed": NOISE[n], "response_time": n, "free": START} for n in range(30)]
    assert series(batches(rows)) == dict.fromkeys(rows[0], 30)


def test_a_second_unix_time_is_not_scored(batches):
    rows = [{"updated": START + 99 + n, "created": START + n, "v": NOISE[n]} for n in range(30)]
    assert Read(batches(rows)).samples == [("v", START + n, NOISE[n]) for n in range(30)]


@pytest.mark.parametrize(("spelling", "scale"), [("{}", 1), ("{}.25", 1), ("{},000", 1000), ("{} ms", 0.001)])
def test_numbers_in_text_are_the_numbers_meant(batches, spelling, scale):
    found = Read(batches([{"time": n, "orders": spelling.format(100 + n)} for n in range(30)]))
    assert [value for _, _, value in found.samples] == pytest.approx(
        [(100 + n) * scale for n in range(30)], abs=0.25 * scale
    )


def test_a_later_decimal_comma_is_found_in_a_file_and_reported_in_a_stream(batches, caplog):
    rows = [{"time": n, "v": "1,234" if n < 20 else "1,5"} for n in range(22)]
    with caplog.at_level(logging.WARNING):
        assert Read(batches(rows)).samples[0] == ("v", 0, 1.234)
        assert not caplog.text
        by_line(rows, "csv")
    assert "misread as thousands" in caplog.text


@pytest.mark.parametrize("cell", [int, "u{}".format])
def test_the_users_in_a_log_of_events_do_not_split_it(batches, cell):
    rows = [{"time": START + GAPS[n], "user_id": cell(GAPS[n] % 150), "took": NOISE[n]} for n in range(900)]
    assert series(batches(rows)) == {"took": 900}


def test_working_days_are_one_series(batches):
    rows = [{"time": START + 86400 * n, "day": "SMTWRFA"[n % 7], "v": NOISE[n]} for n in range(ROWS) if 0 < n % 7 < 6]
    assert series(batches(rows)) == {"v": len(rows)}


def test_a_misspelled_label_is_reported(caplog):
    read("time,host_id,v\n1,2,3\n", labels=["hostid"])
    assert "did you mean 'host_id'" in caplog.text


@pytest.mark.parametrize("field", ["host_id", "store"])
def test_the_ids_of_a_single_time_with_a_point_as_pandas_writes_them(batches, field):
    rows = [{"time": START, field: 101.0 + n, "v": NOISE[n]} for n in range(3)]
    assert set(series(batches(rows))) == {f'v{{{field}="{101 + n}"}}' for n in range(3)}
