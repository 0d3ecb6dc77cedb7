"""Builds the band from the nearest limit on each side, and scores a value by how much of the band it uses."""

from streamod.core.arrays import Record
from streamod.core.scores import HIGHEST_SCORE
from streamod.detectors.auto.extremes_kernel import sample_limit
from streamod.detectors.auto.level_shift_kernel import (
    MISSING,
    NEW_EXTREME,
    ODD_HOUR,
    SHIFTED,
    SUDDEN,
    VOLATILE,
    held_width,
    shift_margin,
)
from streamod.detectors.auto.memory_kernel import DOWN, LONG_MEAN, SHORT_MEAN, UP, VALUE, VOLATILITY, sign_of
from streamod.detectors.auto.noise_kernel import narrowed
from streamod.detectors.auto.run_test_kernel import run_test_limit
from streamod.detectors.auto.series_kernel import rounding_at
from streamod.jit.compile import step
from streamod.jit.moments_kernel import TINY

Band = tuple[float, float, float, int]  # expected, lower, upper, and the reason why a value is outside


@step
def _past_limit(series: Record, side: int, width: float, interval: float) -> tuple[float, float, int]:
    """Returns the limit that past days set on one side, the furthest that the expected value may lie, and a reason."""
    extremes, extra = series["records"], shift_margin(series["departure"], side) + rounding_at(series["previous"])
    limit, centre, reason = extremes["limits"][VALUE, side] + extra, extremes["centre"], NEW_EXTREME
    shifted = sample_limit(extremes, SHORT_MEAN, side, interval, extra)
    if shifted < limit:
        limit, reason = shifted, SHIFTED
    odd = sample_limit(extremes, LONG_MEAN, side, interval, extra)
    if odd < limit:
        limit, centre, reason = odd, series["rhythm"]["centre"], ODD_HOUR
    return limit, limit - min(width, 0.5 * abs(limit - sign_of(side) * centre)), reason


@step
def usual_band(
    series: Record, value: float, forecast: float, width: float, floor: float, least: float, interval: float
) -> Band:
    """Combines the limits on the forecast error, the volatility, the extremes and the hour of day.

    `width` is the largest likely forecast error. An error under `least` is always normal, and one under `floor` is not
    a spike or a drop by itself.
    """
    noise = series["noise"]
    volatility_limit = max(least, sample_limit(series["records"], VOLATILITY, UP, interval, 0.0))
    above, below = max(floor, narrowed(noise, width, 1.0)), max(floor, narrowed(noise, width, -1.0))
    top, highest, up_reason = _past_limit(series, UP, above, interval)
    bottom, lowest, down_reason = _past_limit(series, DOWN, below, interval)
    expected = max(min(forecast, highest), -lowest)
    upper = min(top, max(forecast, expected) + min(above, volatility_limit))
    lower = max(-bottom, min(forecast, expected) - min(below, volatility_limit))

    side = int(value < expected)
    if value - forecast > above or forecast - value > below:
        reason = SUDDEN
    elif -bottom <= value <= top:
        one_sided = (value > forecast) == (noise["last_error"] > 0)
        reason = SHIFTED if one_sided else VOLATILE
    else:
        reason = down_reason if side else up_reason
    return expected, lower, upper, reason + side


@step
def with_run_test(band: Band, run_test: Record, value: float, least: float) -> Band:
    """Raises the lower limit late in a run of low samples, and then expects the level where the run began."""
    top, lower = run_test["top"], run_test_limit(run_test, least)
    if lower <= band[1]:
        return band
    return top, lower, max(band[2], top + (top - lower)), SHIFTED + DOWN if value < top else band[3]


@step
def drift_band(origin: float, least: float, value: float) -> Band:
    """Returns the band around the level where a slow drift began."""
    return origin, origin - least, origin + least, SHIFTED + (value < origin)


@step
def held_band(level_shift: Record, value: float) -> Band:
    """Returns the band around the held baseline, which is where the series would be without the fault."""
    baseline, width = level_shift["home"], held_width(level_shift)
    reason = ODD_HOUR if level_shift["reason"] == ODD_HOUR else SHIFTED
    return baseline, baseline - width, baseline + width, reason + (value < baseline)


@step
def job_band(jumps: Record, forecast: float) -> Band:
    """Returns the band around the level that an overdue scheduled jump would have reached."""
    expected, slack = forecast + jumps["awaited"], 2 / 3 * abs(jumps["awaited"])
    return expected, expected - slack, expected + slack, MISSING + (jumps["awaited"] > 0)


@step
def write_verdict(verdict: Record, value: float, band: Band) -> None:
    """Writes the band and the score. Despite rounding, the score is above 1 exactly when the value is outside."""
    expected, lower, upper, verdict["reason"] = band
    least = max(TINY, 1e-15 * abs(expected))
    lower, upper = min(lower, expected - least), max(upper, expected + least)
    score = abs(value - expected) / (upper - expected if value > expected else expected - lower)
    verdict["score"] = min(score, 1.0) if lower <= value <= upper else min(max(score, 1 + 1e-15), HIGHEST_SCORE)
    verdict["expected"], verdict["lower"], verdict["upper"] = expected, lower, upper
