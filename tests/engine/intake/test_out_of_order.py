"""A backlog that a sender such as vmagent spreads over parallel queues."""

import numpy as np
import pytest

from tests.engine.test_exported_series import exported
from tests.support.replay import START
from tests.support.windows import outputs, transformed

TIMES = START + 15.0 * np.arange(240)
NOW = START + 7200
TOTALS = np.cumsum(15.0 * (np.arange(240) % 7 + 1))


def requests(size, seed):
    """Each overtakes up to four others."""
    blocks = np.arange(240).reshape(-1, size)
    return blocks[np.argsort(np.arange(len(blocks)) + np.random.default_rng(seed).uniform(0, 5, len(blocks)))]


def send(replay, name, blocks, pause, totals=TOTALS):
    for number, block in enumerate(blocks):
        replay.feed(exported(name, TIMES[block], totals[block]), now=NOW + number * pause).tick(NOW + number * pause)
    return replay.tick(NOW + len(blocks) * pause + 3)


@pytest.mark.parametrize("pause", [0.01, 5])
@pytest.mark.parametrize("size", [1, 4, 40])
def test_each_sample_counts_once_though_every_request_comes_twice(size, pause):
    replay = send(transformed(), "x", [*requests(size, 1), *requests(size, 2)], pause)
    assert sorted(outputs(replay)["x"]) == list(zip(TIMES, TOTALS, strict=True))
    assert replay.rejected == {"resend": 240}
    assert sum(report.accepted for report in replay.reports) == 240


@pytest.mark.parametrize("size", [1, 4, 40])
def test_a_counter_gives_the_rates_of_the_ordered_samples_even_across_a_reset(size):
    totals = np.where(np.arange(240) < 130, TOTALS, 50 * (TOTALS - TOTALS[130]))
    blocks = [np.arange(10), *(block[block >= 10] for block in requests(size, 3))]
    in_order = send(transformed(), "x_total", [np.arange(240)], 0, totals)
    assert outputs(send(transformed(), "x_total", blocks, 0.05, totals)) == outputs(in_order)


def test_requests_that_come_much_later_give_no_false_rate():
    rates = outputs(send(transformed(), "x_total", requests(4, 4), 5, TIMES * 3))["x_total"]
    assert {rate for _, rate in rates} == {3}
    assert len({time for time, _ in rates}) == len(rates) >= 236


def test_a_fresh_sample_after_a_missed_scrape_does_not_wait():
    replay = transformed()
    for time in TIMES[[0, 1, 2, 6]]:
        replay.feed(exported("x", [time], [1]), now=time + 5)
    assert len(outputs(replay)["x"]) == 4
