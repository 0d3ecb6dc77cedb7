import gzip
import os
import threading
import tracemalloc
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamod.core.errors import ConfigError, InputError
from streamod.sources.file.source import FileSettings
from tests.support.programs import STREAMOD, streamod
from tests.support.replay import START, Read, Replay

TEXT = f"time,host,cpu\n{START},münchen,−1.5\n{START + 1},münchen,2"
SAMPLES = [('cpu{host="münchen"}', START, -1.5), ('cpu{host="münchen"}', START + 1, 2)]


def batches(path, **options):
    return FileSettings(type="file", path=path, **options).open().read()


def read(path, **options):
    return Read(batches(path, **options))


def until_failure(path):
    found = []
    with pytest.raises(InputError) as failure:
        found.extend(batches(path))
    return Read(found).samples, str(failure.value)


@pytest.fixture
def save(tmp_path):
    def write(data, name="data.csv"):
        (path := tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("streamod.sources.file_bytes.BLOCK_BYTES", 4001)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.usefixtures("small_blocks")
def test_encodings_with_or_without_gzip(save, encoding, pack):
    text = TEXT + f"\r\n{START + 1},münchen,2" * 200
    assert read(save(pack(text.encode(encoding)), "DATA.CSV.gz")).samples == SAMPLES + SAMPLES[1:] * 200


def test_a_file_that_begins_with_plain_letters_is_utf8(save):
    text = "time,host,cpu\n" + f"{START - 1},a,1\n" * 5000 + TEXT.partition("\n")[2]
    assert read(save(text), labels=["host"]).samples[-2:] == SAMPLES


def test_a_short_file_of_signs_is_still_utf8(save):
    assert read(save("cpu\n−3.25\n1\n")).samples == [("cpu", 0, -3.25), ("cpu", 1, 1)]


@pytest.mark.parametrize("padding", ["", " "])
def test_a_coloured_log_is_not_taken_for_utf16(save, padding):
    line = "\x1b[32mINFO\x1b[0m \x1b[3mhost\x1b[0m\x1b[2m=\x1b[0mKöln \x1b[3mtook\x1b[0m\x1b[2m=\x1b[0m5"
    path = save(f"{line}\n{line}{padding}\n", "app.log")
    found = read(path, pattern=r"m(?P<host>K\w+) .*m(?P<took>\d)", labels=["host"])
    assert [name for name, _, _ in found.samples].count('took{host="Köln"}') == 2


def test_a_gzip_bomb_is_refused_and_the_lines_before_it_and_other_files_are_read(save, tmp_path, monkeypatch):
    monkeypatch.setattr("streamod.sources.file_bytes.MOST_UNBROKEN_BYTES", 10_000_000)
    megabyte, first, last = gzip.compress(b"x" * 1_000_000), gzip.compress(b"a 1 5\n"), gzip.compress(b"\na 2 6\n")
    save(first + megabyte * 10_000 + last, "1.graphite.gz"), save(first + megabyte * 9 + last, "2.graphite.gz")
    samples, message = until_failure(tmp_path / "*")
    assert samples == [("a", 5, 1), ("a", 5, 1), ("a", 6, 2)]
    assert "1.graphite.gz: unpacks to over 10,000,000 bytes without line ends" in message


def test_binary_junk_costs_its_own_line(save):
    junk = np.random.default_rng(0).bytes(300).replace(b"\n", b"")
    found = read(save(b"a 1 5\n" + junk + b"\0\0\na 2 6\n", "data.txt"))
    assert (found.samples, found.rejected.total()) == ([("a", 5, 1), ("a", 6, 2)], 1)


def test_gzip_that_is_cut_short_gives_its_whole_lines_and_fails(save):
    packed = gzip.compress("".join(f"a {n} {START + n}\n" for n in range(5000)).encode())
    samples, message = until_failure(save(packed[: len(packed) // 2], "data.gz"))
    assert len(samples) > 2000
    assert samples == [("a", START + n, n) for n in range(len(samples))]
    assert "data.gz: the gzip data is cut short" in message


@pytest.mark.parametrize(
    ("name", "data"),
    [("bad.gz", b"\x1f\x8b\x08" + bytes(range(99))), ("bad.parquet", b"PAR1"), ("bad.csv", b"only words\n")],
    ids=["gzip", "parquet", "csv"],
)
def test_an_unreadable_file_costs_only_itself(save, tmp_path, name, data):
    save(data, name), save(TEXT, "good.csv")
    samples, message = until_failure(tmp_path / "*")
    assert samples == SAMPLES
    assert message.startswith(str(tmp_path / name))


def test_a_workbook_is_refused_by_name(save):
    assert "save it as CSV" in until_failure(save(b"PK\x03\x04" + bytes(200), "data.xlsx"))[1]


@pytest.mark.parametrize("names", [["day9.csv", "day10.csv"], ["app.log.10", "app.log.2", "app.log.1", "app.log"]])
def test_a_glob_is_read_oldest_first_on_one_clock(save, tmp_path, names):
    for number, name in enumerate(names):
        save(f"cpu\n{number}\n", name)
    assert read(tmp_path / "*").samples == [("cpu", number, number) for number in range(len(names))]


def test_a_name_that_looks_like_a_glob(save):
    assert read(save(TEXT, "data [1].csv")).samples == SAMPLES


def test_wrong_paths_fail_before_the_run(tmp_path):
    with pytest.raises(ConfigError, match="no such file"):
        batches(tmp_path / "*.csv")
    with pytest.raises(ConfigError, match="is a folder"):
        batches(tmp_path)


@pytest.mark.parametrize("by_host", [False, True])
@pytest.mark.usefixtures("small_blocks")
def test_newest_first_gives_the_same_alerts(save, by_host):
    rows = [(host, n, 50 if n == 700 else n % 5) for n in range(900) for host in "ab"]
    lines = [f"{START + n},{host},{value}\n" for host, n, value in (sorted(rows) if by_host else rows)]
    forward, backward = (
        Replay({"type": "zscore"}).feed(batches(save("time,host,v\n" + "".join(each)))).alerts
        for each in (lines, lines[::-1])
    )
    assert forward == backward
    assert len(forward) >= 2


def test_series_that_follow_each_other_back_in_time_are_not_reversed(save):
    text = "".join(f"s{series} 1 {START - series * 1000 + n}\n" for series in range(50) for n in range(3))
    assert [time for _, time, _ in read(save(text, "data.txt")).samples[:3]] == [START, START + 1, START + 2]


@pytest.mark.usefixtures("small_blocks")
def test_a_late_row_settles_dates_and_numbers(save):
    text = "time;v\n" + "03/03/2026;7\n" * 700 + "01/03/2026;1.234\n" * 700 + "13/03/2026;7\n" * 700 + "13/03/2026;0,5"
    found = read(save(text))
    assert found.samples[699:701] == [("v", START, 1234), ("v", START + 2 * 86400, 7)]
    assert (len(found.samples), found.messages) == (2101, [])


@pytest.mark.usefixtures("small_blocks")
def test_looking_ahead_does_not_move_the_row_clock(save):
    found = read(save("a;b\n" + "1;7\n" * 2000 + "1;1,234\n" * 1000 + "1;0,5\n"))
    assert [time for name, time, _ in found.samples if name == "b"] == list(range(3001))


@pytest.mark.parametrize(("row", "cause"), [("01/02/2026;5", "'date_order'"), ("2026-02-01;1.234", "'decimal_mark'")])
def test_a_file_that_never_tells_is_refused(save, row, cause):
    samples, message = until_failure(save(f"time;v\n{row}\n"))
    assert not samples
    assert "data.csv line 2" in message
    assert cause in message


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_named_pipe(tmp_path, pack):
    os.mkfifo(path := tmp_path / "pipe")
    writer = threading.Thread(target=path.write_bytes, args=[pack(TEXT.encode())], daemon=True)
    writer.start()
    assert read(path).samples == SAMPLES
    writer.join()


def test_a_silent_pipe_does_not_keep_a_run_from_stopping(tmp_path, spawn):
    os.mkfifo(path := tmp_path / "pipe")
    process = spawn(*STREAMOD, "run", path, "--detector", "zscore")
    process.wait_for_log("reading ")
    assert process.stop() == 0


def test_the_command_reports_a_file_that_it_cannot_read(save):
    result = streamod("run", save("time;v\n01/02/2026;5\n"), "--detector", "zscore")
    assert result.returncode == 1
    assert "could have the day or the month first" in result.stderr


@pytest.mark.parametrize(
    "data",
    [b"a 1 5\n" * 2_000_000, b"x" * 30_000_000, (b"x" * 999 + b"\n") * 30_000],
    ids=["lines", "one line", "bad lines"],
)
def test_memory_does_not_grow_with_the_file(save, monkeypatch, data):
    monkeypatch.setattr("streamod.sources.file_bytes.BLOCK_BYTES", 100_000)
    monkeypatch.setattr("streamod.sources.file.order._MOST_HELD_ROWS", 10_000)
    read(save("a 1 5\nbad\n", "first.txt"))  # loads the kernels
    path = save(data, "data.graphite")
    tracemalloc.start()
    try:
        assert sum(1 for _ in batches(path))
        assert tracemalloc.get_traced_memory()[1] < 6_000_000
    finally:
        tracemalloc.stop()


@pytest.fixture
def parquet(tmp_path):
    def read_columns(columns, name="data.parquet", **options):
        pl.DataFrame(columns).write_parquet(tmp_path / name)
        return read(tmp_path / name, **options)

    return read_columns


@pytest.mark.parametrize(
    "moments",
    [
        pl.Series([datetime(2026, 3, 1)]).cast(pl.Datetime("ns")),
        pl.Series([datetime(2026, 3, 1, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ms"),
        pl.Series([date(2026, 3, 1)]),
        pl.Series([START * 1000]),
        pl.Series([20260301]),
        pl.Series(["2026-03-01T00:00:00Z"]),
        pl.Series(["01.03.2026"], dtype=pl.Categorical),
    ],
    ids=lambda moments: str(moments.dtype),
)
def test_parquet_times(parquet, moments):
    assert parquet({"time": moments, "v": [1]}).samples == [("v", START, 1)]


def test_parquet_types(parquet):
    found = parquet(
        {
            "date": [date(2026, 3, 1)],
            "time": [time(0, 1)],
            "code": ["200"],
            "kind": pl.Series(["a"], dtype=pl.Enum(["a"])),
            "core": [3.0],
            "tags": [{"rack": 7}],
            "small": pl.Series([5], dtype=pl.UInt8),
            "price": [Decimal("1.25")],
            "up": [True],
            "took": [timedelta(milliseconds=250)],
            "disk": [{"free": 9}],
            "gap": pl.Series([float("nan")]),
            "list": [[1]],
            "blob": [b"x"],
            "nothing": [None],
        },
        labels=["core"],
    )
    numbers = {"small": 5, "price": 1.25, "up": 1, "took": 0.25, "disk_free": 9}
    labels = '{code="200",core="3",kind="a",rack="7"}'
    assert found.samples == [(name + labels, START + 60, value) for name, value in numbers.items()]


def test_parquet_without_its_extension_and_newest_first(parquet):
    found = parquet({"ts": [3, 2, 1], "v": [3, None, 1]}, "part-0")
    assert found.samples == [("v", 1, 1), ("v", 3, 3)]
    assert found.messages[0].endswith("part-0 row 1: v has no value")


def test_parquet_from_pandas(tmp_path):
    path, moments = tmp_path / "data.parquet", pd.to_datetime([START, START + 1, START + 5], unit="s")
    pd.DataFrame({"v": [1, 2, 3]}, index=moments).to_parquet(path)
    assert read(path).samples == [("v", START, 1), ("v", START + 1, 2), ("v", START + 5, 3)]
    pd.DataFrame({"ts": moments, "seen": moments, "v": [1, 2, 3]}, index=[4, 9, 11]).to_parquet(path)
    assert read(path).samples == [("v", START, 1), ("v", START + 1, 2), ("v", START + 5, 3)]
