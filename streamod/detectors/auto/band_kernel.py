"""The band is the nearest limit that any kind of evidence sets on each side. The score is the share of it used."""

from streamod.core.arrays import Record
from streamod.core.scores import HIGHEST_SCORE
from streamod.detectors.auto.extremes_kernel import tipping_point
from streamod.detectors.auto.level_shift_kernel import (
    MISSING,
    ODD_HOUR,
    RECORD,
    RESTLESS,
    SHIFTED,
    SUDDEN,
    allowance,
    home_width,
)
from streamod.detectors.auto.memory_kernel import DOWN, LONG_MEAN, SHORT_MEAN, UNREST, UP, VALUE, sign_of
from streamod.detectors.auto.noise_kernel import narrowed
from streamod.detectors.auto.run_test_kernel import sag_limit
from streamod.detectors.auto.series_kernel import rounding_at
from streamod.jit.compile import step
from streamod.jit.moments_kernel import TINY

Band = tuple[float, float, float, int]  # expected, lower, upper, and the reason why a value is outside


@step
def _past_limit(series: Record, side: int, width: float, interval: float) -> tuple[float, float, int]:
    """The limit that past days set on one side, the furthest that the expected value may lie, and the reason."""
    records, extra = series["records"], allowance(series["departure"], side) + rounding_at(series["previous"])
    limit, centre, reason = records["limits"][VALUE, side] + extra, records["centre"], RECORD
    shifted = tipping_point(records, SHORT_MEAN, side, interval, extra)
    if shifted < limit:
        limit, reason = shifted, SHIFTED
    odd = tipping_point(records, LONG_MEAN, side, interval, extra)
    if odd < limit:
        limit, centre, reason = odd, series["rhythm"]["centre"], ODD_HOUR
    return limit, limit - min(width, 0.5 * abs(limit - sign_of(side) * centre)), reason


@step
def usual_band(
    series: Record, value: float, forecast: float, width: float, floor: float, least: float, interval: float
) -> Band:
    """`width` is the largest likely error. One under `least` is never odd, and one under `floor` not by itself."""
    noise = series["noise"]
    restless = max(least, tipping_point(series["records"], UNREST, UP, interval, 0.0))
    above, below = max(floor, narrowed(noise, width, 1.0)), max(floor, narrowed(noise, width, -1.0))
    top, highest, up_reason = _past_limit(series, UP, above, interval)
    bottom, lowest, down_reason = _past_limit(series, DOWN, below, interval)
    expected = max(min(forecast, highest), -lowest)
    upper = min(top, max(forecast, expected) + min(above, restless))
    lower = max(-bottom, min(forecast, expected) - min(below, restless))

    side = int(value < expected)
    if value - forecast > above or forecast - value > below:
        reason = SUDDEN
    elif -bottom <= value <= top:
        one_sided = (value > forecast) == (noise["last_error"] > 0)
        reason = SHIFTED if one_sided else RESTLESS
    else:
        reason = down_reason if side else up_reason
    return expected, lower, upper, reason + side


@step
def with_sag(band: Band, sag: Record, value: float, least: float) -> Band:
    """Late in a run of low samples: where the run began, since the forecast has followed it down."""
    top, lower = sag["top"], sag_limit(sag, least)
    if lower <= band[1]:
        return band
    return top, lower, max(band[2], top + (top - lower)), SHIFTED + DOWN if value < top else band[3]


@step
def creep_band(origin: float, least: float, value: float) -> Band:
    return origin, origin - least, origin + least, SHIFTED + (value < origin)


@step
def home_band(departure: Record, value: float) -> Band:
    """While a fault lasts: where the series would be without it."""
    home, width = departure["home"], home_width(departure)
    reason = ODD_HOUR if departure["reason"] == ODD_HOUR else SHIFTED
    return home, home - width, home + width, reason + (value < home)


@step
def job_band(jumps: Record, forecast: float) -> Band:
    """While a timetabled jump is overdue: where it would have taken the series."""
    expected, slack = forecast + jumps["awaited"], 2 / 3 * abs(jumps["awaited"])
    return expected, expected - slack, expected + slack, MISSING + (jumps["awaited"] > 0)


@step
def write(verdict: Record, value: float, band: Band) -> None:
    """Whatever rounding does, the score is above 1 exactly when the value is outside the band."""
    expected, lower, upper, verdict["reason"] = band
    least = max(TINY, 1e-15 * abs(expected))
    lower, upper = min(lower, expected - least), max(upper, expected + least)
    score = abs(value - expected) / (upper - expected if value > expected else expected - lower)
    verdict["score"] = min(score, 1.0) if lower <= value <= upper else min(max(score, 1 + 1e-15), HIGHEST_SCORE)
    verdict["expected"], verdict["lower"], verdict["upper"] = expected, lower, upper
