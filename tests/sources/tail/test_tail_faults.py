"""Tailing files that are hidden, damaged or oddly written."""

import errno
import gzip
import os
import shutil
from pathlib import Path

import pytest

from streamod.sources import file_bytes
from streamod.sources.tail import source
from tests.sources.tail.test_tail import Follower, Log
from tests.support.replay import Read

WIDE = "time,value" + " " * 5000 + "\n"  # a header longer than the part by which a file is known


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    return Log(tmp_path / "logs" / "app.csv")


def refuse(path, *_):
    raise PermissionError(errno.EACCES, "Permission denied", path)


def rotate(log, times):
    for _ in range(times):
        log.write(2)
        log.compress()
        log.rename()


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("hiding", ["unreadable", "unmounted"])
def test_nothing_is_read_again_after_its_folder_was_inaccessible(log, monkeypatch, caplog, hiding, restart):
    follower, folder = Follower(log.path.with_name("*.csv")), log.path.parent
    rotate(log, 3)
    follower.poll()
    with monkeypatch.context() as locked:  # modes would not keep root out
        if hiding == "unreadable":
            locked.setattr(source, "LOST_SECONDS", 0, raising=False)
            locked.setattr(os, "scandir", refuse)
            locked.setattr(os, "listdir", refuse)
        else:
            folder.rename(folder.with_name("away"))
        if restart:
            follower.stop()
            follower.resume()
        follower.poll()
        follower.poll()
    if hiding == "unmounted":
        shutil.copytree(folder.with_name("away"), folder)  # it comes back under other numbers
        shutil.rmtree(folder.with_name("away"))
    log.write()
    assert follower.poll() == log.lines
    assert caplog.text.count(f"{folder}: Permission denied") == (hiding == "unreadable")


def test_a_deleted_file_is_forgotten_in_time(log, monkeypatch):
    follower = Follower(log.path)
    rotate(log, 2)
    follower.poll()
    log.older(2, ".gz").unlink()
    monkeypatch.setattr(source, "LOST_SECONDS", 0, raising=False)
    follower.poll()
    assert len(follower.tail.save()["cursors"]) == 2


def test_a_deleted_file_of_only_a_header_is_not_found_again_in_a_copy(log):
    follower = Follower(log.path)
    log.rename()
    log.write(2)
    follower.poll()
    log.older(1).unlink()
    log.copy()
    assert follower.poll() == log.lines


def test_old_rotations_that_come_into_sight_late_are_not_news(log):
    rotate(log, 2)
    log.write()
    folder = log.path.parent
    for path in folder.iterdir():
        os.utime(path, (1e9, 1e9))
    away = folder.rename(folder.with_name("away"))
    (follower := Follower(log.path)).stop()
    follower.resume()
    away.rename(folder)
    assert follower.poll() == [5]


def test_old_rotations_stay_passed_over_when_the_disk_gets_another_number(log):
    rotate(log, 2)
    (follower := Follower(log.path)).stop()
    for cursor in follower.saved["cursors"]:
        cursor["identity"][0] += 1
    follower.resume()
    log.write()
    assert follower.poll() == [5]


@pytest.mark.parametrize("step", ["Path.open", "Cursor.open"])
def test_a_gzipped_rotation_is_read_on_once_it_can_be_opened(log, monkeypatch, step):
    follower = Follower(log.path)
    log.write()
    follower.poll()
    follower.stop()
    rotate(log, 1)
    log.compress()
    follower.resume()
    with monkeypatch.context() as locked:
        locked.setattr(Path if step == "Path.open" else source.Cursor, "open", refuse)
        follower.poll()
    assert follower.poll() == log.lines


def test_gzip_that_is_cut_short_gives_no_half_line(tmp_path, caplog):
    follower, path = Follower(tmp_path / "*.gz"), tmp_path / "app.csv.gz"
    packed = gzip.compress(b"time,value\n" + b"1,1234\n" * 1000, compresslevel=0)
    cut = packed.rindex(b"34\n")
    path.write_bytes(packed[:cut])
    assert follower.poll() == follower.poll() == [1234] * 999
    append(path, packed[cut:])
    assert (follower.poll(), follower.messages, caplog.text.count("app.csv.gz")) == ([1234] * 1000, [], 1)


def test_a_gzip_bomb_does_not_hold_up_the_file_after_it(log, monkeypatch, caplog):
    monkeypatch.setattr(file_bytes, "MOST_UNBROKEN_BYTES", 1, raising=False)
    follower = Follower(log.path)
    log.older(1, ".gz").write_bytes(gzip.compress(b"time,value\n0,0\n") + gzip.compress(b"x" * 1_000_000) * 20)
    log.write()
    assert follower.poll() == [0, 1]
    assert "decompression bomb" in caplog.text


@pytest.mark.parametrize("sizes", [(3, 10, 20, 30), (30, 20, 10, 3)])
def test_files_with_one_long_header_are_told_apart(tmp_path, sizes):
    log = Log(tmp_path / "app.csv", WIDE)
    follower = Follower(log.path)
    for lines in sizes:
        log.write(lines)
        follower.poll()
        follower.stop()
        log.write()
        log.rename()
        log.compress()
        log.older(3, ".gz").unlink(missing_ok=True)
        follower.resume()
    assert follower.poll() == log.lines


def test_the_target_of_a_link_may_rotate_while_it_is_down(log, tmp_path):
    rotate(log, 2)
    (link := tmp_path / "container.csv").symlink_to(log.path)
    (follower := Follower(link)).stop()
    rotate(log, 2)
    log.write()
    follower.resume()
    assert follower.poll() == [5, 6, 7, 8, 9]


def test_a_writer_that_keeps_its_place_through_a_truncation_loses_no_line(tmp_path):
    """As `program > app.log` does, which leaves a hole of zeros before its next line."""
    log = Log(tmp_path / "app.log", header="")
    follower, batches = Follower(log.path), []
    follower.put = batches.extend
    with log.path.open("w", buffering=1) as file:
        for number in range(3000):
            print(f'{{"time": {number}, "cpu": {number}}}', file=file)
            if number % 1000 == 5:
                follower.poll()
            elif number % 1000 == 10:
                log.copy_truncate()
    follower.poll()
    assert Read(batches).samples == [("cpu", number, number) for number in range(3000)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(("present", "piece"), [(0, 1), (0, 7), (0, 1000), (1, 1000), (3, 5)])
def test_encodings_however_the_bytes_arrive_and_across_restarts(tmp_path, encoding, present, piece):
    lines = ["time,host,größe\r\n", *(f"{number},münchen,{number}\r\n" for number in range(1, 5))]
    path, data = tmp_path / "app.csv", "".join(lines).encode(encoding)
    start = len("".join(lines[:present]).encode(encoding)) if present else 0
    path.write_bytes(data[:start])
    follower, batches = Follower(path, encoding=encoding), []
    follower.put = batches.extend
    for turn, at in enumerate(range(start, len(data), piece)):
        append(path, data[at : at + piece])
        follower.poll()
        if turn % 3 == 0:
            follower.stop()
            follower.resume()
    follower.stop()
    read = Read(batches)
    expected = [('größe{host="münchen"}', number, number) for number in range(max(present, 1), 5)]
    assert (read.samples, read.messages) == (expected, [])


def test_the_end_of_a_long_utf16_log(tmp_path):
    (path := tmp_path / "app.log").write_text("cpu 1 1\r\n" * 100_000 + "cpu 2", "utf-16")
    follower = Follower(path, format="graphite", encoding="utf-16")
    append(path, "3 2\r\n".encode("utf-16")[2:])
    assert (follower.poll(), follower.messages) == ([23], [])


def test_a_log_in_another_encoding_keeps_its_names_apart_without_the_key(tmp_path):
    follower, batches = Follower(path := tmp_path / "app.csv"), []
    follower.put = batches.extend
    path.write_text("time,user,took\n1,Müller,1\n1,Möller,2\n", "cp1252")
    follower.poll()
    assert len({name for name, _, _ in Read(batches).samples}) == 2


def test_a_line_that_a_rotation_cut_in_two_is_counted_and_not_scored(tmp_path, monkeypatch):
    monkeypatch.setattr("streamod.sources.tail.source.LINGER_SECONDS", 0)
    follower = Follower(path := tmp_path / "app.csv")
    path.write_text("time,value\n1,12345\n2,12")
    follower.poll()
    path.rename(tmp_path / "app.csv.1")
    follower.poll()
    assert follower.poll() == [12345]
    assert ["in the middle of a line" in message for message in follower.messages] == [True]
