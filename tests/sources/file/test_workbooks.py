"""Workbooks, and other saved documents that only a file source reads."""

import json
import zipfile
from datetime import UTC, datetime, time, timedelta

import pytest
import xlsxwriter

from streamod.core.errors import InputError
from streamod.sources import workbook
from streamod.sources.file.source import FileSettings
from tests.support.replay import START, Read

FIRST = datetime.fromtimestamp(START, UTC)


def read(path):
    return Read(FileSettings(type="file", path=path).open().read())


@pytest.fixture
def save(tmp_path):
    def write(corner=(0, 0), **sheets):
        options = {"remove_timezone": True, "default_date_format": "dd.mm.yyyy hh:mm"}
        with xlsxwriter.Workbook(path := tmp_path / "data.xlsx", options) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(corner[0] + number, corner[1], row)
        return path

    return write


def hours(*numbers):
    return [["When", "cpu"], *([FIRST + timedelta(hours=number), number + 0.5] for number in numbers)]


def test_titles_dates_small_numbers_and_a_bad_cell(save, caplog):
    rows = [["Load, by hour"], ["Rows", 3], [], *hours(0), [FIRST + timedelta(hours=1), 1.25e-12]]
    rows.append([FIRST + timedelta(hours=2), "broken"])
    found = read(save((2, 1), Notes=[["Key", "Text"], ["Version", 3]], Empty=[], Data=rows))
    assert found.samples == [("cpu", START, 0.5), ("cpu", START + 3600, 1.25e-12)]
    assert [message.partition("data.xlsx ")[2][:19] for message in found.messages] == ["sheet Data line 9: "]
    assert "Notes" in caplog.text


def test_a_date_and_a_time_of_day_in_two_columns(save):
    rows = [["Date", "Time", "cpu"], [FIRST.date(), time(0, 0), 1], [FIRST.date(), time(13, 30), 2]]
    assert read(save(Data=rows)).samples == [("cpu", START, 1), ("cpu", START + 48_600, 2)]


def test_sheets_go_on_with_a_series_unless_their_times_overlap(save):
    assert [name for name, _, _ in read(save(a=hours(0, 1), b=hours(2, 3))).samples] == ["cpu"] * 4
    names = sorted(name for name, _, _ in read(save(a=hours(0, 1), b=hours(0, 1))).samples)
    assert names == ['cpu{sheet="a"}'] * 2 + ['cpu{sheet="b"}'] * 2


def test_a_far_corner_is_refused_before_room_is_made_for_it(save):
    with pytest.raises(InputError, match="cells, and a workbook may have"):
        read(save((1_000_000, 16_000), Data=hours(0)))


@pytest.mark.parametrize(("most", "message"), [(1000, "bytes when unpacked"), (100_000, "bytes of text")])
def test_what_unpacks_to_too_much_is_refused(save, monkeypatch, most, message):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", most)
    with pytest.raises(InputError, match=message):
        read(save(Data=[["x" * 30_000, 1]] * 10))


def test_other_archives_and_damaged_workbooks_are_named(save, tmp_path):
    with zipfile.ZipFile(other := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "1\n")
    with pytest.raises(InputError, match="unpack it"):
        read(other)
    (path := save(Data=hours(0))).write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="not a workbook that can be read"):
        read(path)


@pytest.mark.parametrize("count", [3, 3000])
def test_the_records_of_a_saved_reply_among_its_other_members(tmp_path, count):
    records = [{"time": START + number, "cpu": number} for number in range(count)]
    (path := tmp_path / "reply.json").write_text(json.dumps({"status": "ok", "count": count, "results": records}))
    found = read(path)
    assert (found.samples, found.messages) == ([("cpu", START + n, n) for n in range(count)], [])
