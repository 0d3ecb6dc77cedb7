import numpy as np
import pytest

from tests.support.replay import START, Replay


@pytest.mark.parametrize("step", [30, 300])
def test_a_daily_wave_is_quiet_in_its_first_days_whatever_hour_it_starts_at(step):
    replay, times = Replay(), START + np.arange(0, 4 * 86400, step)
    for hour in range(24):
        wave = (
            100
            + 60 * np.sin(2 * np.pi * (times / 86400 + hour / 24))
            + 20 * np.sin(4 * np.pi * (times / 86400 + hour / 24) + 1)
        )
        replay.values(wave + np.random.default_rng(hour).normal(0, 2, len(times)), f"from_{hour}", START, step)
    assert replay.alerts == []
