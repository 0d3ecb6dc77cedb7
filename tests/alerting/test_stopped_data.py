"""What becomes of an open incident whose live series stops coming."""

import pytest

from tests.support.replay import START, Replay

HOUR = 3600
WEB, POD = {"host": "web-1"}, {"pod": "cart-7d9f8b6c5-x2k4p", "namespace": "shop"}


class Live(Replay):
    """Its `latency` has an open incident."""

    def __init__(self, labels, **config):
        detector = {"type": "zscore", "match": "latency", "warm_up": 5, "accept_after": "2h"}
        super().__init__(detector, sources=[{"type": "stdin", "name": "test"}], **config)
        self.now = START
        self.run(600, ("latency", labels, 1), ("cpu", labels, 1))
        self.run(60, ("latency", labels, 9), ("cpu", labels, 1))

    def run(self, seconds, *samples):
        for _ in range(seconds // 30):
            self.now += 30
            if samples:
                self.send([(name, labels, self.now, value) for name, labels, value in samples], now=self.now)
            self.tick(self.now)
        return self

    @property
    def lines(self):
        return [line for line in self.alerts if line["detector"] == "zscore"]

    @property
    def story(self):
        assert len({line["id"] for line in self.lines}) == 1
        return [line.get("resolution", line["status"]) for line in self.lines]


@pytest.mark.parametrize("limits", [{}, {"idle": "1m"}])
def test_it_stays_open_and_says_so_once_until_accept_after(limits):
    live = Live(WEB, limits=limits).run(HOUR)
    assert live.story == ["firing", "firing"]
    assert "stopped reporting" in live.lines[-1]["summary"]
    assert ["stopped reporting" in each.summary for each in live.engine.open_incidents()][:1] == [True]
    assert live.run(HOUR + 60).story == ["firing", "firing", "stale"]


def test_data_that_comes_back_normal_is_a_recovery():
    assert Live(WEB).run(HOUR).run(300, ("latency", WEB, 1)).story == ["firing", "firing", "recovered"]


def test_data_that_comes_back_faulty_goes_on_in_the_same_incident():
    live = Live(WEB).run(HOUR).run(300, ("latency", WEB, 9))
    assert live.story == ["firing"] * 3
    assert live.lines[-1]["summary"].endswith("it reports again")


def test_it_is_stale_if_its_target_goes_on_without_it():
    live = Live(WEB).run(600, ("cpu", WEB, 1))
    assert live.story[-1] == "stale"
    assert "its target still reports" in live.lines[-1]["summary"]


@pytest.mark.parametrize(
    "other", [("cpu", {"host": "web-2"}, 1), ("latency", POD | {"pod": "db-5c6b7d8f9-q7w2z"}, 1), ("up", POD, 0)]
)
def test_other_senders_do_not_make_it_stale(other):
    assert Live(POD).run(HOUR, other).story == ["firing", "firing"]


def test_it_is_stale_once_another_replica_has_replaced_it():
    live = Live(POD).run(600, ("latency", POD | {"pod": "cart-5c6b7d8f9-q7w2z"}, 1))
    assert live.story[-1] == "stale"
    assert "replaced" in live.lines[-1]["summary"]
