"""Carries what the `auto` of checkpoint format 1 had learned over to today's, so that it needs no new warm-up."""

import numpy as np

from streamod.core.arrays import Floats, Records
from streamod.detectors.auto.extremes_kernel import MEAN, MEAN_SAMPLES, MEAN_SECONDS, RESIDUAL, VALUE, VOLATILITY
from streamod.detectors.auto.jobs_kernel import KEPT, LASTING
from streamod.detectors.auto.outliers_kernel import PEAK_REACH, RUN, SINGLE
from streamod.detectors.auto.series_kernel import SERIES, START_UP_SAMPLES
from streamod.detectors.seasonality.numbers_kernel import DAY, HOUR, LARGEST, WEEK
from streamod.detectors.seasonality.seeding import packed, seed_seasonality, unpacked

_OLD_HOURS = 170
_OLD_WEEKLY_JUMP = 128  # an hour's kind is this plus the minute
_OLD_SIGNALS = {VALUE: 0, MEAN: 1, VOLATILITY: 3}
_CHUNK = 4096  # series at a time, so that the arrays of their hours stay small


def from_version_1(series: Records, memories: Records) -> Records:
    """A series with fewer than 20 samples starts again, which it has time to do before its warm-up ends."""
    new, learned = np.zeros(len(series), SERIES), np.flatnonzero(series["count"] >= 5 * START_UP_SAMPLES)
    with np.errstate(all="ignore"):
        for start in range(0, len(learned), _CHUNK):
            rows = learned[start : start + _CHUNK]
            new[rows] = _migrated(series[rows], memories[rows])
    return new


def _migrated(old: Records, memory: Records) -> Records:
    new = np.zeros(len(old), SERIES)
    size = np.maximum(np.abs(old["forecast"]["level"]), old["noise"]["usual"])
    unit = np.ldexp(1.0, np.frexp(size)[1].clip(-1000, 1000))
    new["unit"] = np.where(size > 0, unit, 0.0)
    for name in ("count", "clock", "born", "utc_offset"):
        new[name] = old[name]
    new["interval"], new["previous"] = old["interval"].clip(1e-6), (old["previous"] / unit).clip(-LARGEST, LARGEST)
    level = old["forecast"]["level"] / unit
    new["slow_mean"] = new["usual_level"] = new["seasonal_level"] = level

    # Each row of hours runs from the oldest to the one that closed last.
    hours = old["rhythm"]["hour"][:, None] + np.arange(-_OLD_HOURS, 0)
    kinds, ends, errors = (
        np.take_along_axis(memory[name], hours % _OLD_HOURS, 1) for name in ("hour_kind", "hour_level", "hour_error")
    )
    scale, origin = (memory["unit"] / unit)[:, None], (memory["origin"] / unit)[:, None]
    ends = np.where(kinds > 0, (origin + unpacked(ends) * scale).clip(-LARGEST, LARGEST), np.nan)
    errors = np.where(kinds > 0, unpacked(errors) * scale, np.nan)
    middles = 0.5 * (ends + np.roll(ends, 1, 1))
    smooth = (old["interval"] < 0.75 * HOUR)[:, None] & (kinds == 1) & ~np.isnan(middles)
    seed_seasonality(new["season"], np.where(smooth, middles, ends), old["rhythm"]["hour"], level)

    _forecast(new["forecast"], old["forecast"], unit)
    _noise(new, old, unit)
    _extremes(new["extremes"], old["records"], memory, unit, new["interval"])
    _jobs(new, old, memory, hours, kinds, ends, errors)
    still_hours = (errors <= 0.1 * new["noise"]["usual"][:, None]).sum(axis=1)
    new["stuck"]["longest"] = np.minimum(still_hours, 72) * HOUR / new["interval"]
    new["noise"]["signed"] = (ends < 0).any(axis=1) | (level < 0) | (old["records"]["extremes"][:, 0, 1] > 0)
    return new


def _forecast(new: Records, old: Records, unit: Floats) -> None:
    for name in ("level", "mean_move", "mean_stride", "drift"):
        new[name] = old[name] / unit
    new["mean_elapsed"] = old["mean_elapsed"]
    for term, name in enumerate(("last", "middle", "slow")):
        new["terms"][:, term], new["gains"][:, term] = old[name] / unit, old[f"{name}_gain"]


def _noise(new: Records, old: Records, unit: Floats) -> None:
    noise, known, outliers = new["noise"], old["noise"], new["outliers"]
    for name in ("usual", "recent", "resolution"):
        noise[name] = known[name] / unit
    noise["samples"], noise["moves"] = old["count"] - START_UP_SAMPLES, known["moves"]
    noise["mean_level"], noise["hour_factor"] = new["slow_mean"], 1.0
    bursts = np.nan_to_num(old["jumps"]["habit"] / known["usual"], posinf=0.0).clip(0, 1e6)
    peak = np.maximum(known["q99"] * known["stretch"], bursts / PEAK_REACH)
    for kind, share in ((SINGLE, 1.0), (RUN, 0.6)):
        tails = outliers["tails"][:, kind]
        for name, size in (("q90", known["q90"]), ("q99", known["q99"]), ("peak", peak), ("limit", PEAK_REACH * peak)):
            tails[name] = share * size[:, None]
    outliers["light_limit"], outliers["opened"] = outliers["tails"][:, SINGLE]["limit"], old["clock"]
    outliers["blocks"] = np.minimum(old["records"]["blocks"], 10)


def _extremes(new: Records, old: Records, memory: Records, unit: Floats, interval: Floats) -> None:
    for name in ("opened", "samples", "blocks"):
        new[name] = old[name]
    weights = np.minimum(1 / MEAN_SAMPLES, interval / MEAN_SECONDS)[:, None] * (1, 1, 1, 1 / 4)
    new["inertias"] = 1 / weights - 1
    new["centre"], new["span"], new["weights"] = memory["origin"] / unit, old["span"] / unit, weights
    new["limits"], new["peaks"][:, RESIDUAL], new["kept"][:, RESIDUAL] = np.inf, -np.inf, packed(np.array([np.nan]))
    for signal, was in _OLD_SIGNALS.items():
        new["signals"][:, signal] = (old["signals"][:, was] / unit)[:, None] * (1, -1)
        new["peaks"][:, signal] = old["extremes"][:, was] / unit[:, None]
        new["limits"][:, signal] = old["limits"][:, was] / unit[:, None]
        kept = unpacked(memory["block_extremes"][:, was]) * (memory["unit"] / unit)[:, None, None]
        new["kept"][:, signal] = packed(kept)
    new["centre"] = np.where(old["blocks"] > 0, new["centre"], new["signals"][:, MEAN, 0])


def _jobs(
    new: Records, old: Records, memory: Records, hours: Records, kinds: Records, ends: Floats, errors: Floats
) -> None:
    """Daily jobs from the last day's hours, and weekly ones from the last week's."""
    past, used, rows = new["jobs"]["past"], np.zeros(len(new), int), np.arange(len(new))
    scale, mature = memory["unit"] / np.where(new["unit"] > 0, new["unit"], 1.0), old["clock"] - old["born"] > 2 * WEEK
    for column in range(_OLD_HOURS - 1, 1, -1):
        of_day, before = hours[:, column] % 24, ends[:, column - 1]
        streak = memory["job_streak"][rows, of_day]
        daily = (streak >= 2) & (column >= _OLD_HOURS - 24)
        weekly = (streak < 2) & (kinds[:, column] >= _OLD_WEEKLY_JUMP) & mature
        size = np.where(ends[:, column] - before < -0.5 * errors[:, column], -1, 1) * errors[:, column]
        size = np.where(daily, unpacked(memory["job_jump"][rows, of_day]) * scale, size)
        minute = np.where(daily, memory["job_minute"][rows, of_day], kinds[:, column] % 64)
        brief = np.abs(ends[:, min(column + 1, _OLD_HOURS - 1)] - before) < 0.5 * np.abs(size)
        at = np.flatnonzero((daily | weekly) & (used < KEPT) & (np.abs(size) > 0))
        jobs = past[at, used[at]]
        jobs["start"] = hours[at, column] * HOUR + 60.0 * minute[at] - old["utc_offset"][at]
        jobs["period"] = jobs["due"] = np.where(daily[at], DAY, WEEK)
        jobs["size"], jobs["length"] = size[at], np.where(brief[at], HOUR, LASTING)
        jobs["runs"] = jobs["streak"] = np.where(daily[at], streak[at], 2)
        jobs["jitter"] = 60.0
        past[at, used[at]] = jobs
        used[at] += 1
