from types import SimpleNamespace

import pytest

from streamod.sources import batch_delay
from streamod.sources.socket.unix import UnixConnections


@pytest.fixture
def pause_after(monkeypatch):
    clock, reader = SimpleNamespace(now=0.0), SimpleNamespace(fed_bytes=0)
    monkeypatch.setattr(batch_delay, "time", SimpleNamespace(monotonic=lambda: clock.now))
    delay = batch_delay.BatchDelay(reader, UnixConnections.target_bytes)

    def after(seconds, size):
        clock.now += seconds
        reader.fed_bytes += size
        return delay.seconds()

    return after


def test_a_trickle_gathers_but_a_line_after_a_lull_does_not_wait(pause_after):
    assert [pause_after(0.005, 40), pause_after(0.25, 0), pause_after(60, 40)] == [0.02, 0, 0.02]


@pytest.mark.parametrize("line_bytes", [2, 7, 40, 1000])
def test_pauses_shrink_until_a_socket_that_holds_few_writes_no_longer_holds_its_sender_back(pause_after, line_bytes):
    pause, held, sent_a_second = 0.02, 278, 200_000
    for _ in range(30):
        pause = pause_after(pause, line_bytes * min(held, pause * sent_a_second))
    assert 0 < pause * sent_a_second < held
