"""A full disk or a stuck reader leaves whole lines, true counts, and a sink that says so."""

import json
import os
import resource
import sys
import threading
from contextlib import contextmanager

import pytest

from streamod.core.report import Report
from streamod.core.status import Status
from streamod.runtime import delivery
from streamod.runtime.delivery import Delivery
from streamod.sinks.files.alerts import AlertFile
from streamod.sinks.files.scores import ScoresSettings
from streamod.sinks.files.stdout import Stdout
from tests.support.alerts import alert
from tests.support.programs import eventually
from tests.support.replay import Replay

ROOM = 1 << 20  # more than pytest's own files take


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def storm(count=5000):
    return Report(alerts=[alert(host=f"web-{n}") for n in range(count)])


def test_the_disk_fills_under_the_alert_file(tmp_path):
    path, status = tmp_path / "alerts", Status()
    each = Delivery("file", AlertFile(path), status, threading.Event(), live=True)
    with full_disk():
        each.offer(storm())
        eventually(lambda: status.sinks["file"].failing)
    written = [json.loads(line) for line in path.read_text().splitlines()]
    assert 0 < len(written) == 5000 - status.dropped["file"]
    each.offer(storm(1))
    each.close()
    assert (len(path.read_text().splitlines()), status.sinks["file"].failing) == (len(written) + 1, set())


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_the_disk_fills_under_the_scores(tmp_path, kind):
    path, status, replay = tmp_path / f"scores.{kind}", Status(), Replay({"type": "zscore"})
    few, many = (replay.send([("cpu", n, n % 7) for n in span]).reports[-1] for span in (range(9), range(9, 30_009)))
    each = Delivery("scores", ScoresSettings(path=path).open(status), status, threading.Event(), live=True)
    each.offer(few)
    eventually(lambda: status.sinks["scores"].succeeded_at)
    before = path.read_bytes()
    with full_disk():
        each.offer(many)
        eventually(lambda: status.sinks["scores"].failing)
    assert (path.read_bytes(), status.dropped["scores"]) == (before, 30_000)
    each.close()


@pytest.mark.parametrize("keeps_state", [False, True])
def test_nobody_reads_standard_output(monkeypatch, keeps_state):
    for name, value in {"STUCK_SECONDS": 0.1, "CLOSE_SECONDS": 0.1, "SLOWEST_ALERTS": 1e9}.items():
        monkeypatch.setattr(delivery, name, value)
    status, stopping, (reading, writing) = Status(keeps_state=keeps_state), threading.Event(), os.pipe()
    health = status.sinks["stdout"]
    with os.fdopen(reading, "rb", 0) as reader, os.fdopen(writing, "w") as writer:
        monkeypatch.setattr(sys, "stdout", writer)
        each = Delivery("stdout", Stdout(), status, stopping, live=True)
        each.offer(storm(1000))
        eventually(lambda: each.note_if_behind() or (health.failing and each.sink.alerts_written))
        stopping.set()
        each.close()
        each.note_if_behind()
        missing, waiting = len(each.undelivered()), health.waiting["queue"]
        written = [json.loads(line) for line in reader.read(1 << 20).splitlines()]
        assert 1000 - len(written) == missing == waiting
        assert ("behind" in health.last_error, status.dropped["stdout"]) == (keeps_state, 0 if keeps_state else missing)
        reader.close()
        eventually(lambda: not each.stuck)
