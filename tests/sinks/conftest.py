from contextlib import ExitStack, suppress

import pytest

from streamod.core.errors import StreamodError
from streamod.sinks import SINKS
from streamod.sinks.notifiers import sender as sender
from streamod.sinks.notifiers import slack
from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with ExitStack() as running:
        yield lambda *answer: running.enter_context(Receiver(*answer))


@pytest.fixture
def open_sink(monkeypatch):
    """Opens a sink in this process, with short pauses, and closes it after the test."""
    monkeypatch.setattr(sender, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(sender, "LONGEST_PAUSE", 0.05)
    monkeypatch.setattr(slack, "BATCH_SECONDS", 0.01)
    monkeypatch.setattr("streamod.sinks.notifiers.posting.CLOSE_AFTER_SIGNAL", 0.05)
    sinks = []

    def open_(kind, status, **keys):
        sinks.append(SINKS.load(kind)(name=kind, **keys).open(status))
        return sinks[-1]

    yield open_
    for sink in sinks:
        sink.shorten_close()
        with suppress(StreamodError):
            sink.close()
