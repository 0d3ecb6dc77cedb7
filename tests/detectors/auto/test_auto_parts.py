"""What `auto` learns, checked against the same quantities computed plainly from the whole history."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from streamod.core.zones import utc_offsets
from streamod.detectors.auto import extremes_kernel as extremes
from streamod.detectors.auto import memory_kernel as memory
from streamod.detectors.auto.model import AutoSettings
from tests.detectors.auto.scenes import DAY, HOUR, MINUTE, MONDAY, Scene, daily_wave
from tests.detectors.driving import feed, rows_of


def learned(times, values):
    model = AutoSettings().model(1)
    verdicts = feed(model, rows_of(values, times=MONDAY + times)).verdicts
    return model.state["series"][0], model.state["memories"][0], verdicts


def unpacked(kept, bits):
    return kept["origin"] + (bits.astype(np.uint32) << 16).view(np.float32).astype(float) * kept["unit"]


@settings(deadline=None, derandomize=True)
@given(st.floats(-(2.0**100), 2.0**100, width=32, allow_subnormal=False))
def test_a_bfloat16_is_never_below_the_number_nor_a_percent_above(number):
    assert number <= memory.from_bfloat16(memory.to_bfloat16(number)) <= number + abs(number) / 128


@pytest.mark.parametrize("growth", [0, 100])
def test_the_memory_holds_the_extremes_of_blocks_and_hours(growth):
    times, noise = Scene(every=5 * MINUTE).draw(6 * DAY + HOUR + 1)
    values = 1e9 + 10 * daily_wave(times) + growth * times / DAY + noise
    _, kept, _ = learned(times, values)
    tolerance = np.ptp(values) / 64

    # Blocks end on the hour, and each also holds the sample before it.
    blocks = pd.Series(values[:-1]).rolling(2).max().groupby((times[:-1] - HOUR) // (12 * HOUR)).max().loc[0:]
    highs = unpacked(kept, kept["block_extremes"][memory.VALUE, memory.UP, : len(blocks)])
    assert_allclose(highs, blocks, rtol=0, atol=tolerance)
    assert (highs >= blocks).all()

    long_mean = pd.Series(values).ewm(alpha=5 * MINUTE / extremes.LONG_SECONDS, adjust=False).mean()
    hours = long_mean.groupby((MONDAY + times).astype(int) // HOUR).max()[24:-1]
    highs = unpacked(kept, kept["hour_extremes"][hours.index % memory.KEPT_HOURS, memory.UP])
    assert_allclose(highs, hours, rtol=0, atol=tolerance)


@pytest.mark.parametrize("kind", ["standard_normal", "standard_exponential", "lognormal"])
def test_the_tracked_quantiles_are_those_of_the_errors(kind):
    times = MINUTE * np.arange(100_000.0)
    series, _, verdicts = learned(times, getattr(Scene().random, kind)(size=len(times)))
    exact = np.quantile(abs(verdicts["raw"][50_000:]), [0.9, 0.99])
    assert_allclose([series["noise"]["q90"], series["noise"]["q99"]], exact, rtol=0.2)


@pytest.mark.parametrize("carry", [0, 0.6, 0.95, 1])
def test_the_forecast_is_nearly_the_best_possible(carry):
    times, shocks = Scene().draw(20 * DAY)
    values = shocks.copy()
    for i in range(1, len(values)):
        values[i] += carry * values[i - 1]
    _, _, verdicts = learned(times, values)
    assert np.std((values - verdicts["expected"])[-10_000:]) < 1.1 * np.std(shocks)


def test_the_forecast_of_hourly_samples_follows_the_daily_shape():
    times, noise = Scene(every=HOUR).draw(30 * DAY)
    shape = Scene(seed=1).random.uniform(0, 100, 24)[(times // HOUR % 24).astype(int)]
    _, _, verdicts = learned(times, shape + noise)
    assert np.std((shape - verdicts["expected"])[-100:]) < 0.1 * np.std(shape)


@pytest.mark.parametrize("step", [1, 0.25, 4096])
def test_the_resolution_is_the_step_of_the_values(step):
    counts = Scene().random.choice([0, 5, 7, 12], 200)
    series, _, _ = learned(MINUTE * np.arange(200.0), step * counts)
    assert series["noise"]["resolution"] == pytest.approx(step)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"])
def test_offsets_agree_with_pandas(zone):
    times = MONDAY + np.arange(0.0, 365 * DAY, 11 * HOUR)
    expected = [
        moment.utcoffset().total_seconds() for moment in pd.to_datetime(times, unit="s", utc=True).tz_convert(zone)
    ]
    assert utc_offsets(times, zone).tolist() == expected
