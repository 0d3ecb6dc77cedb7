import threading

import numpy as np
import pytest

from streamod.core.report import Report, Scored
from streamod.core.status import Status
from streamod.runtime import delivery
from streamod.runtime.delivery import Delivery
from streamod.sinks.base import Sink
from tests.support.alerts import alert
from tests.support.programs import eventually


class Gate(Sink):
    """Hangs in `send` while it is shut."""

    wants_scores = True

    def __init__(self, shut=False):
        self.reports, self.entered, self.open, self.error = [], threading.Event(), threading.Event(), None
        if not shut:
            self.open.set()

    def send(self, reports):
        self.entered.set()
        self.open.wait()
        if self.error:
            raise self.error
        self.reports += reports

    @property
    def counts(self):
        return sum(len(each.alerts) for each in self.reports), sum(len(each.scored) for each in self.reports)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name, value in {"QUEUE_ROWS": 100, "QUEUE_ALERTS": 50, "STUCK_SECONDS": 0.2, "CLOSE_SECONDS": 0.2}.items():
        monkeypatch.setattr(delivery, name, value)


def report():
    return Report(scored=[Scored("z", [], *[np.zeros(200)] * 5)], alerts=[alert()])


def start(sink, status, live=True, name="gate", stopping=None):
    return Delivery(name, sink, status, stopping or threading.Event(), live)


def test_a_stuck_sink_loses_scores_before_alerts_and_the_others_lose_nothing():
    status, stuck, well = Status(), Gate(shut=True), Gate()
    deliveries = start(stuck, status, name="stuck"), start(well, status, name="well")
    for _ in range(30):
        for each in deliveries:
            each.offer(report())
    assert status.sinks["stuck"].failing
    stuck.open.set()
    for each in deliveries:
        each.close()
    assert (well.counts, stuck.counts) == ((30, 30), (30, 2))
    assert status.dropped == {"stuck": 28 * 200, "well": 0}
    assert not status.sinks["stuck"].failing


def test_a_sink_that_never_returns_has_a_bounded_queue_and_does_not_hold_up_the_exit():
    status, stuck, stopping = Status(), Gate(shut=True), threading.Event()
    each = start(stuck, status, stopping=stopping)
    each.offer(Report(alerts=[alert()]))
    stuck.entered.wait()
    for _ in range(99):
        each.offer(Report(alerts=[alert()]))
    assert status.dropped["gate"] == 48
    stopping.set()
    each.close()
    assert (status.dropped["gate"], each.failed) == (100, True)
    stuck.open.set()


def test_a_sink_that_has_only_been_idle_is_not_taken_for_stuck():
    status, sink = Status(), Gate()
    each = start(sink, status)
    each._busy_since -= 3600
    with each._changed:  # so that the second report comes before the sink's thread has woken
        each.offer(report())
        each.offer(report())
    each.close()
    assert sink.counts == (2, 2)


def test_a_replay_waits_for_a_stuck_sink():
    status, sink = Status(), Gate(shut=True)
    each = start(sink, status, live=False)
    threading.Timer(0.5, sink.open.set).start()
    for _ in range(5):
        each.offer(report())
    each.close()
    assert (sink.counts, each.failed) == ((5, 5), False)


def test_the_last_error_and_success_are_kept():
    status, sink = Status(), Gate()
    each, health = start(sink, status), status.sinks["gate"]
    sink.error = OSError(28, "No space left on device")
    each.offer(Report(alerts=[alert()]))
    eventually(lambda: health.failing)
    assert (health.succeeded_at, status.dropped["gate"]) == (None, 1)
    sink.error = None
    each.offer(Report(alerts=[alert()]))
    each.close()
    assert (health.last_error, health.failing) == ("No space left on device", set())
    assert health.succeeded_at


def test_a_broken_pipe_other_than_standard_output_ends_nothing():
    status, sink, stopping = Status(), Gate(), threading.Event()
    sink.error = BrokenPipeError(32, "Broken pipe")
    each = start(sink, status, stopping=stopping)
    each.offer(report())
    each.close()
    assert (stopping.is_set(), status.sinks["gate"].last_error) == (False, "Broken pipe")


@pytest.mark.parametrize("pace", ["SLOWEST_ROWS", "SLOWEST_ALERTS"])
def test_a_sink_that_is_busy_with_a_large_send_loses_nothing(monkeypatch, pace):
    monkeypatch.setattr(delivery, pace, 0.01)
    monkeypatch.setattr(delivery, "STUCK_SECONDS", 0)
    status, sink = Status(), Gate(shut=True)
    each = start(sink, status)
    each.offer(report())
    sink.entered.wait()
    each.offer(report())
    threading.Timer(0.2, sink.open.set).start()
    each.offer(report())
    each.close()
    assert sink.counts == (3, 3)
