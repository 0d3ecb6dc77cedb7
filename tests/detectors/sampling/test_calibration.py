import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamod.detectors.sampling.calibration_kernel import (
    LADDER,
    ROWS_PER_FALSE_ALERT,
    Strides,
    calibrated,
    climb,
    restart,
)
from streamod.jit.compile import kernel

STRIDES = Strides(first=1.0, least=0.01)


@kernel
def learn_all(ladder, statistics):
    restart(ladder, statistics[0], STRIDES)
    for statistic in statistics:
        climb(ladder, statistic, STRIDES)


def ladder_after(statistics):
    learn_all(ladder := np.zeros(1, LADDER)[0], np.array(statistics, float))
    return ladder


def test_the_limit_of_an_exponential_tail_is_its_quantile():
    ladder = ladder_after(np.random.default_rng(0).exponential(size=40_000))
    assert ladder["limit"] == pytest.approx(np.log(ROWS_PER_FALSE_ALERT), rel=0.15)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(-100, 100), min_size=1, max_size=100))
def test_the_score_keeps_the_ranking_and_passes_1_at_the_limit(history):
    ladder = ladder_after(history)
    statistics = ladder["limit"] + np.linspace(-200.5, 200.5, 402)
    scores = np.array([calibrated(ladder, statistic) for statistic in statistics])
    assert (np.diff(scores, prepend=0) > 0).all()
    assert ((scores > 1) == (statistics > ladder["limit"])).all()
