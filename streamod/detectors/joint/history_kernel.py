"""All that is kept of one group of features, and the working space for one of its rows."""

from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Flags, Floats, Record, Records

DAY = 86400.0
HALF_HOURS = 48
TOLERANCE_DAYS = 3  # days of peak scores behind the seasonal tolerance
LATEST = 16  # values from which a feature starts, or starts over; their median ignores a wild reading
TAIL_BINS = 192  # bins in the histogram of past distances

# The two forecasts: the level with its daily profile, and the same corrected by the last few rows.
LONG_TERM, SHORT_TERM, FORECASTS = 0, 1, 2
# The two norms of a row of errors: one treats them as independent, and one uses their correlations.
EUCLIDEAN, MAHALANOBIS, NORMS = 0, 1, 2

# The field names of these dtypes are part of the checkpoint format.
GROUP = np.dtype(
    [
        ("rows", "f8"),
        ("paired_rows", "f8"),  # behind the correlations, which start over when a feature joins
        ("unfitted_rows", "f8"),  # rows since the last fit
        ("clock", "f8"),
        ("interval", "f8"),  # the usual seconds between rows
        ("day_start", "f8"),
        ("days", "f8"),
        ("strain", "f8"),  # the level shift counter: it rises with each anomalous row, and falls with each normal one
        ("was_odd", "f8"),  # 1 if the last row was anomalous
        ("peaks", "f8", (TOLERANCE_DAYS, HALF_HOURS)),  # the highest scores, today's first
        # The seasonal tolerance: scores in each half hour are divided by it, if it is above 1.
        ("allowances", "f8", HALF_HOURS),
    ]
)
FEATURE = np.dtype(
    [
        ("count", "f8"),
        ("level", "f8"),
        ("recent", "f8"),  # a fast mean of what the level and the profile leave over
        ("last", "f8"),
        ("least_step", "f8"),  # between two values in a row, not counting 0
        ("steps", "f8"),
    ]
)
SPREAD = np.dtype(
    [
        ("scale", "f8"),  # by which errors are divided
        ("energy", "f8"),  # their mean square, in that scale
    ]
)
TAIL = np.dtype(
    [
        ("counts", "f4", TAIL_BINS),  # of the logarithms of past distances
        ("ordinary", "f8"),  # their 99% quantile
        ("limit", "f8"),  # for one row
        ("sustained_limit", "f8"),  # for a row together with those before it
        ("lately", "f8"),  # a fast mean of the distances
    ]
)


class History(NamedTuple):
    group: Record
    features: Records
    latest: Floats  # features × LATEST: a ring of values, less the profile
    profile: Floats  # the half hours of a day or a week × features
    visits: Floats  # rows behind each of those half hours
    spreads: Records  # forecasts × features
    products: Floats  # forecasts × features × features: fading sums of zᵢzⱼ
    precisions: Floats  # the same shape: the inverse correlations, as last fitted
    tails: Records  # forecasts × ways


class Row(NamedTuple):
    values: Floats
    known: Flags  # which features have both a value and a forecast
    seasonal: Floats  # the profile at this time
    errors: Floats  # forecasts × features
    z: Floats  # the errors over their scales
    gradient: Floats  # R⁻¹z; for a feature that is not known, minus its likeliest z
    precision_diagonal: Floats  # the diagonal of R⁻¹
    distances: Floats  # forecasts × ways
    swept: Floats  # features × features

    @classmethod
    def blank(cls, width: int) -> "Row":
        return cls(
            values=np.empty(width),
            known=np.empty(width, np.bool_),
            seasonal=np.empty(width),
            errors=np.empty((FORECASTS, width)),
            z=np.empty((FORECASTS, width)),
            gradient=np.empty((FORECASTS, width)),
            precision_diagonal=np.empty((FORECASTS, width)),
            distances=np.empty((FORECASTS, NORMS)),
            swept=np.empty((width, width)),
        )


class Moment(NamedTuple):
    time: float
    earlier: int  # the two half hours of the profile that it lies between
    later: int
    share: float  # of the later one
    half_hour: int  # of the day
    opens: bool  # whether it is the first row in that half hour
    after_gap: bool
