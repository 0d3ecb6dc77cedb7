"""A scores file through faults, restarts and reloads."""

import json
import os
import resource
import threading

import polars as pl
import pytest

from streamod.config.load import parse_config
from streamod.core.errors import ConfigError
from streamod.core.status import Status
from streamod.runtime import delivery
from streamod.runtime import sink_group as sink_group
from streamod.runtime.sink_group import SinkGroup
from streamod.sinks.files.scores import ScoresSettings
from tests.support.programs import eventually
from tests.support.replay import Replay

READERS = {".csv": pl.read_csv, ".jsonl": pl.read_ndjson, ".parquet": pl.read_parquet}


@pytest.fixture(params=["csv", "jsonl"])
def path(request, tmp_path):
    return tmp_path / f"scores.{request.param}"


def report(*values):
    return Replay({"type": "zscore"}).send([("cpu", {"host": "a"}, value, value) for value in values]).reports[-1]


def values_in(path):
    return READERS[path.suffix](path)["value"].to_list()


def opened(path, saved=None):
    sink = ScoresSettings(path=path).open(Status())
    if saved:
        sink.restore(saved)
    return sink


def finish(sink, *values):
    sink.send([report(*values)])
    sink.close()
    return sink.save()


def connected(path, saved, status, stopping):
    sinks = SinkGroup(status, stopping)
    sinks.restore(json.loads(json.dumps(saved)))
    sinks.connect([ScoresSettings(type="scores", name="scores", path=path)], live=True)
    return sinks


@pytest.mark.parametrize("ending", ["crash", "stop"])
def test_a_stuck_sink_keeps_what_it_wrote_and_counts_what_waited(path, monkeypatch, ending):
    monkeypatch.setattr(sink_group, "ANSWER_SECONDS", 0)
    monkeypatch.setattr(delivery, "CLOSE_SECONDS", 0)
    status, stopping, hanging, freed = Status(), threading.Event(), threading.Event(), threading.Event()
    first = connected(path, {}, status, stopping)
    first.offer(report(1, 2))
    eventually(lambda: status.sinks["scores"].succeeded_at)

    def hang(*_):
        with path.open("a") as file:
            file.write("1970-01-01T00:0")
        hanging.set()
        freed.wait()
        raise OSError

    with monkeypatch.context() as stuck:
        stuck.setattr(first._open["scores"][1].sink, "_write", hang)
        first.offer(report(3))
        hanging.wait()
        first.offer(report(4, 5))
        if ending == "crash":
            answers = first.request_state()
            first.offer(report(6))  # its sample comes after the checkpoint, so is read again
            saved, status = answers(), Status()
        else:
            stopping.set()
            first.close()
            saved = first.saved()
        second = connected(path, saved, status, threading.Event())
        second.offer(report(6))
        second.close()
        assert (values_in(path), status.dropped["scores"]) == ([1, 2, 6], 3)
        freed.set()
        first.close()


@pytest.mark.parametrize("before", [[], [1, 2]])
def test_a_write_that_fails_halfway_leaves_no_half_row(path, before):
    sink, many = opened(path), report(*range(100))
    sink.send([report(*before)] if before else [])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            sink.send([many])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    finish(sink, 3)
    assert values_in(path) == [*before, 3]


def test_a_file_that_lost_its_end_in_a_power_cut_keeps_its_whole_rows(path):
    saved = finish(opened(path), 1, 2, 3)
    os.truncate(path, saved["size"] - 5)
    finish(opened(path, saved), 4)
    assert values_in(path) == [1, 2, 4]


@pytest.mark.parametrize("rotate", [lambda path: os.truncate(path, 0), lambda path: path.rename(f"{path}.1")])
def test_it_may_be_rotated(path, rotate):
    sink = opened(path)
    sink.send([report(1, 2)])
    rotate(path)
    finish(opened(path, finish(sink, 3)), 4)
    assert values_in(path) == [3, 4]


def test_a_parquet_file_is_carried_on_when_a_reload_opens_it_anew(tmp_path):
    path = tmp_path / "scores.parquet"
    finish(opened(path, finish(opened(path), 1, 2)), 3)
    assert values_in(path) == [1, 2, 3]


def test_parquet_is_refused_in_a_folder_that_polars_cannot_name(tmp_path):
    with pytest.raises(ConfigError, match="UTF-8"):
        parse_config({"sinks": [{"type": "scores", "path": "a.parquet"}]}, tmp_path / os.fsdecode(b"\xfc"))
