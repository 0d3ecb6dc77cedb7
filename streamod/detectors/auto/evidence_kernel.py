"""Each kind of evidence sets a limit on each side, and the band is the nearest of them."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.band_kernel import FLATLINE, RECORD, SEASONAL, SHIFT, SPIKE, VOLATILE, Band
from streamod.detectors.auto.excursion_kernel import ACCEPT_SECONDS, is_known
from streamod.detectors.auto.extremes_kernel import MEAN, RESIDUAL, VALUE, VOLATILITY, tipping_point
from streamod.detectors.auto.noise_kernel import plain_fall
from streamod.detectors.auto.outliers_kernel import run_limit, single_limit, usual_error
from streamod.detectors.auto.series_kernel import EXPECTED, Sample
from streamod.detectors.seasonality.numbers_kernel import DAY, DOWN, UP, WEEK, sign_of
from streamod.jit.compile import step

FIRST_DAYS = 3  # with fewer, a median is no better than one odd day
NOISY_HOUR = 2.0  # times the usual noise
SEASON_REACH = 1.5  # times the 90% quantile of errors; a slow limit lies at least so far from the seasonal range


@step
def judges_season(series: Record, side: int, time: float, muted_for: float) -> bool:
    """Not on the low side of a first weekend, which may well be quieter than the days before it."""
    season = series["season"]
    unknown = not season["seasonal"] or (side == DOWN and season["first_weekend"])
    return not (unknown or is_known(series["excursion"], time, side, muted_for))


@step
def _fast_reach(series: Record, sample: Sample, side: int) -> tuple[float, int]:
    """How far from the forecast a value may lie."""
    reach, kind = sample.scale * single_limit(series["outliers"], side), SPIKE
    if side == DOWN:
        reach = plain_fall(series["noise"], sample.forecast, reach)
    # A move toward where the series was a while ago is no news, even if the forecast has left.
    recent = sign_of(side) * (series["slow_mean"] - sample.forecast) * (not series["forecast"]["drift"]) + reach
    volatile = max(tipping_point(series["extremes"], VOLATILITY, UP), 0.5 * reach)
    if volatile < reach and series["excursion"]["phase"] < EXPECTED and abs(sample.value - sample.forecast) < reach:
        return max(volatile, recent - 0.5 * reach, sample.least), VOLATILE
    return max(reach, recent, sample.least), kind


@step
def _slow_limit(series: Record, sample: Sample, side: int) -> tuple[float, int]:
    extremes, season = series["extremes"], series["season"]
    limit, kind, usual = np.inf, RECORD, -season["low"] if side else season["high"]
    if not is_known(series["excursion"], sample.time, side, ACCEPT_SECONDS):
        limit, shifted = tipping_point(extremes, VALUE, side), tipping_point(extremes, MEAN, side)
        if shifted < limit and extremes["limits"][MEAN, side] > usual:
            limit, kind = shifted, SHIFT
        run = max(sample.scale * run_limit(series["outliers"], side), sample.least)
        if run < np.inf:
            run = sign_of(side) * series["slow_mean"] + (
                plain_fall(series["noise"], series["slow_mean"], run) if side else run
            )
            if not season["seasonal"]:  # a level that it has had is no news
                had = max(extremes["peaks"][MEAN, side], sign_of(side) * extremes["centre"] + 0.5 * extremes["span"])
                run = max(run, had + usual_error(series["outliers"]) * sample.scale * 2)
            if run < limit:
                limit, kind = run, SHIFT
    proven = sample.time - series["born"] > FIRST_DAYS * DAY or season["cycle_part"]
    if proven and judges_season(series, side, sample.time, WEEK):
        odd = usual + tipping_point(extremes, RESIDUAL, side)
        if odd < limit:
            limit, kind = odd, SEASONAL
    if series["noise"]["hour_factor"] > NOISY_HOUR and not season["change"]:  # it sets records by chance
        return np.inf, kind
    # What is usual at this time is no record, and a band is never narrower than the noise.
    noise = SEASON_REACH * usual_error(series["outliers"]) * sample.scale
    if side == DOWN:
        noise = plain_fall(series["noise"], season["low"], noise)
    return max(limit, usual + max(noise, sample.least * (sample.wait == 0) * (1.0 if season["change"] else 0.5))), kind


@step
def usual_band(series: Record, sample: Sample) -> Band:
    value, forecast = sample.value, sample.forecast
    above, up_kind = _fast_reach(series, sample, UP)
    below, down_kind = _fast_reach(series, sample, DOWN)
    top, top_kind = _slow_limit(series, sample, UP)
    bottom, bottom_kind = _slow_limit(series, sample, DOWN)
    bottom, sudden = -bottom, not forecast - below <= value <= forecast + above
    lower, upper = max(bottom, forecast - below), min(top, forecast + above)
    if sudden:
        kind = up_kind if value > forecast else down_kind
        if lower < forecast < upper:
            return Band(forecast, lower, upper, kind)
    else:
        kind = top_kind if value > top else bottom_kind
    # The forecast follows a slow change, so near a slow limit it is no longer the value to expect.
    usual = (
        series["slow_mean"]
        if run_limit(series["outliers"], int(value < series["slow_mean"])) < np.inf
        else series["season"]["level"]
    )
    usual = usual if bottom < usual < top else series["extremes"]["centre"]
    if not bottom < usual < top:
        return Band(forecast, forecast - below, forecast + above, kind)
    if not bottom <= value <= top:
        return Band(usual, min(lower, max(bottom, usual - below)), max(upper, min(top, usual + above)), kind)
    expected = max(min(forecast, top - min(above, 0.5 * (top - usual))), bottom + min(below, 0.5 * (usual - bottom)))
    lower, upper = max(bottom, min(forecast, expected) - below), min(top, max(forecast, expected) + above)
    return Band(expected, lower, upper, kind)


@step
def stuck_band(series: Record, sample: Sample, width: float) -> Band:
    """The value may be an ordinary one, so the band is drawn to end just short of it."""
    value, offset = sample.value, series["stuck"]["before"] - sample.value
    if abs(offset) < usual_error(series["outliers"]) * sample.scale:
        offset = max(1e-13 * abs(value), 1e-50)
    near, far = value + offset / 3, value + offset + np.sign(offset) * max(width, abs(offset))
    return Band(value + offset, min(near, far), max(near, far), FLATLINE)
