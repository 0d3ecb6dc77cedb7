import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamod.detectors.sampling.calibration_kernel import (
    ROWS_PER_FALSE_ALERT,
    TAIL,
    Spacing,
    calibrated,
    restart_tail,
    update_tail,
)
from streamod.jit.compile import kernel

SPACING = Spacing(first=1.0, least=0.01)


@kernel
def learn_all(tail, statistics):
    restart_tail(tail, statistics[0], SPACING)
    for statistic in statistics:
        update_tail(tail, statistic, SPACING)


def tail_after(statistics):
    learn_all(tail := np.zeros(1, TAIL)[0], np.array(statistics, float))
    return tail


def test_the_limit_of_an_exponential_tail_is_its_quantile():
    tail = tail_after(np.random.default_rng(0).exponential(size=40_000))
    assert tail["limit"] == pytest.approx(np.log(ROWS_PER_FALSE_ALERT), rel=0.15)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(-100, 100), min_size=1, max_size=100))
def test_the_score_keeps_the_ranking_and_passes_1_at_the_limit(history):
    tail = tail_after(history)
    statistics = tail["limit"] + np.linspace(-200.5, 200.5, 402)
    scores = np.array([calibrated(tail, statistic) for statistic in statistics])
    assert (np.diff(scores, prepend=0) > 0).all()
    assert ((scores > 1) == (statistics > tail["limit"])).all()
