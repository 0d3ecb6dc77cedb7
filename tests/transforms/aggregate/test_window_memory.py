"""Windows count towards `limits: memory`."""

import tracemalloc

import pytest

from tests.support.replay import START, decode
from tests.support.windows import transformed, values

BY_TAG = {"type": "aggregate", "every": "10s", "stats": ["p99"], "by": ["id"], "lateness": "60s"}


def events(kind, first, count, time=START):
    return decode("".join(f"took:{n}|{kind}|#id:{n}|T{time}\n" for n in range(first, first + count)), "statsd")


@pytest.mark.parametrize(("kind", "transforms"), [("ms", []), ("s", []), ("c", []), ("ms", [BY_TAG])])
def test_ever_new_tags_stay_within_the_limit_and_known_series_go_on(kind, transforms):
    transformed(*transforms).feed(events(kind, 0, 1))
    replay = transformed(*transforms, limits={"memory": "3MB"})
    tracemalloc.start()
    for first in range(0, 2000, 500):
        replay.feed(events(kind, first, 500))
    refused, replay.reports = replay.rejected, []
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 500_000 < held < 3_000_000
    replay.feed(events(kind, 0, 2000, START + 100)).finish()
    groups = {name.partition("{")[2] for name in values(replay)}
    assert refused == {"series_limit": 2000 - len(groups)}


def test_series_that_share_a_group_pay_for_it_once():
    hosts = [("x", {"host": str(n)}, time, n) for time in (0, 1, 61) for n in range(1000)]
    replay = transformed("rate", {"type": "aggregate", "by": [], "stats": ["p50"]}, limits={"memory": "1MB"})
    assert not replay.send(hosts).rejected


def test_the_room_of_forgotten_groups_is_used_again():
    replay = transformed(limits={"memory": "1MB", "idle": "1m"}).feed(events("ms", 0, 100), now=START)
    refused = replay.rejected["series_limit"]
    replay.tick(START + 100).feed(events("ms", 100, 100, START + 100), now=START + 100)
    assert replay.rejected["series_limit"] == pytest.approx(2 * refused, abs=1)
    assert 0 < refused < 100
