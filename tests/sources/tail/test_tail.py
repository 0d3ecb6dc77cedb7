import errno
import gzip
import json
import logging
import shutil
import subprocess
import threading
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamod.core.errors import ConfigError
from streamod.sources.tail import source
from streamod.sources.tail.cursor import Cursor
from streamod.sources.tail.source import TailSettings
from tests.support.programs import program
from tests.support.replay import Read


class Follower:
    """Wakes a tail by hand, and collects the values that it reads."""

    def __init__(self, path, **keys):
        self.settings = TailSettings(path=path, **keys)
        self.tail = self.settings.open()
        self.stopping, self.values, self.messages = threading.Event(), [], []

    def put(self, batches):
        read = Read(batches)
        self.values += [value for _, _, value in read.samples]
        self.messages += read.messages

    def poll(self):
        while self.tail.poll(self):
            pass
        return self.values

    def stop(self):
        self.saved = json.loads(json.dumps(self.tail.save()))
        self.tail.close()

    def resume(self):
        self.tail = self.settings.open()
        self.tail.restore(self.saved)


class Log:
    """A CSV log whose lines count up, rotated as logrotate does it."""

    def __init__(self, path, header="time,value\n"):
        self.path, self.header, self.count, self.rotations = path, header, 0, 0
        path.write_text(header)

    def write(self, lines=1, path=None):
        with (path or self.path).open("a") as file:
            for self.count in range(self.count + 1, self.count + lines + 1):  # noqa: B020
                file.write(f"{self.count},{self.count}\n" if self.header else f"cpu {self.count} {self.count}\n")

    def older(self, number, extension=""):
        return self.path.with_name(f"{self.path.name}.{number}{extension}")

    def make_room(self):
        for number in range(self.rotations, 0, -1):
            for extension in ("", ".gz"):
                if self.older(number, extension).exists():
                    self.older(number, extension).rename(self.older(number + 1, extension))
        self.rotations += 1

    def rename(self):
        self.make_room()
        self.path.rename(self.older(1))
        self.path.write_text(self.header)

    def copy(self):
        self.make_room()
        shutil.copy(self.path, self.older(1))

    def truncate(self):
        self.path.write_text(self.header)

    def copy_truncate(self):
        self.copy()
        self.truncate()

    def compress(self):
        if self.older(1).exists():
            self.older(1, ".gz").write_bytes(gzip.compress(self.older(1).read_bytes()))
            self.older(1).unlink()

    @property
    def lines(self):
        return list(range(1, self.count + 1))


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "app.csv")


def test_from_the_end_it_reads_the_header_and_only_new_lines(log):
    log.write(2)
    log.rename()
    log.write(3)
    follower = Follower(log.path)
    log.write(2)
    assert follower.poll() == [6, 7]


def test_from_the_start_it_reads_the_named_file_but_not_its_past(log):
    log.write(2)
    log.rename()
    log.write(1)
    assert Follower(log.path, **{"from": "start"}).poll() == [3]


def test_it_waits_for_the_end_of_a_line_even_across_a_restart(log):
    with log.path.open("a", buffering=1) as file:
        print("1,1\n2,2", end="", file=file, flush=True)
        follower = Follower(log.path)
        print("3", end="", file=file, flush=True)
        assert follower.poll() == []
        follower.stop()
        follower.resume()
        print("4", file=file)
    assert follower.poll() == [234]


def test_a_file_that_does_not_exist_yet_is_mentioned_once_and_read_from_its_start(tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        follower = Follower(tmp_path / "later" / "app.csv")
        assert follower.poll() == follower.poll() == []
    (tmp_path / "later").mkdir()
    Log(tmp_path / "later" / "app.csv").write(2)
    assert (follower.poll(), caplog.text.count("does not exist yet")) == ([1, 2], 1)


@pytest.mark.parametrize("name", ["app.csv.1", "app.csv-20260301", "app-2026-03-01T10-00-00.000.csv", "elsewhere"])
def test_lines_written_to_the_old_file_after_the_rename_are_read(log, name):
    follower = Follower(log.path)
    follower.poll()
    old = log.path.rename(log.path.with_name(name))
    follower.poll()
    log.truncate()
    log.write(2, old)
    log.write(2)
    assert follower.poll() == log.lines


def test_a_copy_is_not_read_while_its_original_is_whole_nor_missed_for_being_short(log):
    follower = Follower(log.path)
    log.write(3)
    log.copy()
    log.write(2)
    assert follower.poll() == log.lines
    log.truncate()
    log.write(9)
    assert follower.poll() == log.lines


def test_a_file_that_is_written_again_in_place_with_the_same_header_is_new(log):
    follower = Follower(log.path)
    log.write(2)
    follower.poll()
    log.truncate()
    log.write(5)
    assert follower.poll() == log.lines


def test_a_glob_tells_files_with_equal_content_apart_and_follows_renames_among_them(tmp_path):
    follower = Follower(tmp_path / "*.csv")
    logs = [Log(tmp_path / name) for name in ("web-1.csv", "web-2.csv", "web.csv")]
    for log in logs:
        log.write(2)
    follower.poll()
    logs[0].path.rename(tmp_path / "moved.csv")
    assert follower.poll() == [1, 2] * 3


def test_a_bad_line_is_named_by_its_number_after_a_restart(log):
    follower = Follower(log.path, **{"from": "start"})
    log.write(3)
    follower.poll()
    follower.stop()
    follower.resume()
    with log.path.open("a") as file:
        file.write("4,oops\n")
    follower.poll()
    assert follower.messages == [f"{log.path} line 5: value 'oops' is not a finite number"]


def test_rotated_files_are_closed_once_quiet_and_woken_by_a_write(log, monkeypatch):
    monkeypatch.setattr(source, "LINGER_SECONDS", 0)
    follower = Follower(log.path)
    log.write()
    log.rename()
    follower.poll()
    log.write(1, log.older(1))
    assert follower.poll() == [1, 2]


@pytest.mark.parametrize("rotation", ["rename", "copy_truncate"])
@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("moment", ["_locate", "_move", "_read"])
def test_a_rotation_in_the_middle_of_a_poll_costs_nothing(log, monkeypatch, rotation, restarted, moment):
    follower, original = Follower(log.path), getattr(source.Tail, moment)
    follower.poll()
    log.write(2)
    log.rename()
    if restarted or moment == "_move":
        follower.poll()
        follower.stop()
        follower.resume()

    def interrupted(*arguments):
        monkeypatch.undo()
        log.write(3)
        getattr(log, rotation)()
        log.write(1)
        return original(*arguments)

    monkeypatch.setattr(source.Tail, moment, interrupted)
    follower.poll()
    assert follower.poll() == log.lines == [1, 2, 3, 4, 5, 6]


STEPS = ["write", "write many", "rename", "copy_truncate", "compress", "poll", "stop"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(STEPS), max_size=25), st.sampled_from(["time,value\n", ""]), st.sampled_from(["", "*"]))
def test_every_line_is_read_once_and_in_order_through_any_rotations_and_restarts(tmp_path_factory, steps, header, glob):
    log = Log(tmp_path_factory.mktemp("log") / "app.log", header)
    follower, stopped = Follower(log.path.with_name("app.log" + glob)), False
    for step in [*steps, "poll"]:
        if step == "poll":
            if stopped:
                follower.resume()
            stopped = False
            follower.poll()
        elif step == "stop":
            if not stopped:
                follower.stop()
            stopped = True
        elif step == "write many":
            log.write(700)
        else:
            getattr(log, step)()
    follower.stop()
    assert (follower.values, follower.messages) == (log.lines, [])


@pytest.mark.parametrize("restart", [False, True])
def test_old_rotations_are_not_read_again_when_a_glob_names_no_file_for_a_while(log, restart):
    log.write(2)
    log.rename()
    log.compress()
    follower = Follower(log.path.with_name("*.csv"))
    follower.poll()
    log.write()
    log.rename()
    log.path.unlink()
    if restart:
        follower.stop()
        follower.resume()
    follower.poll()
    log.truncate()
    log.write()
    assert follower.poll() == [3, 4]


@pytest.mark.parametrize("from_the_first", [False, True])
def test_a_file_keeps_its_place_while_it_cannot_be_read(log, monkeypatch, from_the_first):
    def refuse(path, *_):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    log.write(2)
    if not from_the_first:
        (follower := Follower(log.path)).stop()
    with monkeypatch.context() as locked:  # modes would not keep root out
        locked.setattr(Path, "open", refuse)
        locked.setattr(Cursor, "open", refuse)
        if from_the_first:
            follower = Follower(log.path)
        else:
            follower.resume()
        follower.poll()
    log.write()
    assert follower.poll() == [3]


def test_a_file_is_not_taken_for_a_rotation_of_its_neighbours(tmp_path):
    asked, other = Log(tmp_path / "10.0.0.1.log"), Log(tmp_path / "10.0.0.2.log")
    follower = Follower(asked.path)
    follower.poll()
    other.write(5)
    asked.write(2)
    asked.copy_truncate()
    asked.write()
    assert follower.poll() == asked.lines


def test_lines_are_read_though_new_files_appear_all_the_time(log, monkeypatch):
    follower, discover, numbers = Follower(log.path.with_name("*.csv")), source.discover, count()

    def busy_discover(*arguments):
        log.path.with_name(f"job{next(numbers)}.csv").touch()
        return discover(*arguments)

    monkeypatch.setattr(source, "discover", busy_discover)
    log.write()
    follower.tail.poll(follower)
    assert follower.values == [1]


def test_a_link_may_be_pointed_at_the_next_file(tmp_path):
    first, second, link = Log(tmp_path / "a"), Log(tmp_path / "b"), tmp_path / "current"
    link.symlink_to(first.path)
    follower = Follower(link)
    follower.poll()
    link.unlink()
    link.symlink_to(second.path)
    first.write(2)
    second.write()
    assert follower.poll() == [1, 2, 1]


@pytest.mark.parametrize("rules", ["create", "nocreate\ncompress", "copytruncate\ncompress\ndelaycompress"])
@pytest.mark.parametrize("pattern", ["*.log", "*.log*"])
def test_real_logrotate(tmp_path, rules, pattern):
    log, rotation = Log(tmp_path / "app.log", header=""), tmp_path / "rotation.conf"
    rotation.write_text(f"{log.path} {{\nrotate 9\n{rules}\n}}\n")
    rotation.chmod(0o644)
    follower = Follower(tmp_path / pattern)
    for turn in range(6):
        log.write(3)
        subprocess.run([program("logrotate", "logrotate"), "-f", "-s", tmp_path / "status", rotation], check=True)
        if turn % 2:
            follower.poll()
    assert follower.values == log.lines


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="is a folder"):
        Follower(tmp_path)
