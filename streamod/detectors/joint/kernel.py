"""Scores a row of features by the Euclidean and Mahalanobis lengths of its errors against two forecasts."""

import math

from streamod.core.arrays import Flags, Floats, Ids, Record, Records
from streamod.detectors.joint.distance_kernel import marginalise, measure
from streamod.detectors.joint.forecast_kernel import moment_of
from streamod.detectors.joint.history_kernel import (
    EUCLIDEAN,
    FORECASTS,
    HALF_HOURS,
    LATEST,
    LONG_TERM,
    MAHALANOBIS,
    SHORT_TERM,
    History,
    Moment,
    Row,
)
from streamod.detectors.joint.learning_kernel import learn_row
from streamod.detectors.joint.limits_kernel import distance_score
from streamod.jit.compile import scanning_kernel, step

LARGEST = 1e301  # so that sums of a few values stay finite
FARTHEST = 1e30  # the cap on a standardised error, so that sums of squares stay finite
SEASONAL_CYCLES = 2  # days or weeks needed before the profile is reported as the season


@scanning_kernel
def score_and_learn(
    slots: Ids,
    times: Floats,
    values: Floats,
    learn: Flags,
    utc_offsets: Floats,
    groups: Records,
    features: Records,
    latest: Floats,
    profiles: Floats,
    visits: Floats,
    spreads: Records,
    products: Floats,
    precisions: Floats,
    tails: Records,
    adapts: bool,
    row: Row,
    verdicts: Records,
    usual: Floats,
    blame: Floats,
    seasonal: Floats,
) -> None:
    """Scores the worst of a row's four distances, each over its own limit."""
    width = features.shape[1]  # further columns of values are left alone
    for i, slot in enumerate(slots):
        history = History(
            groups[slot],
            features[slot],
            latest[slot],
            profiles[slot],
            visits[slot],
            spreads[slot],
            products[slot],
            precisions[slot],
            tails[slot],
        )
        for j in range(width):
            value = values[i, j]
            row.values[j] = math.copysign(LARGEST, value) if abs(value) > LARGEST else value
        moment, score, base_score = moment_of(history, times[i], utc_offsets[i]), math.nan, math.nan
        known = _compare(history, row, moment, usual[i])
        if history.group["days"] * HALF_HOURS >= SEASONAL_CYCLES * len(history.visits):
            for j in range(width):
                seasonal[i, j] = row.seasonal[j]
        if known:
            _measure(history, row, width - known)
            base_score = _judge(history, row, verdicts[i], usual[i], blame[i])
            verdicts[i]["score"] = score = base_score / max(history.group["allowances"][moment.half_hour], 1.0)
        if learn[i]:
            learn_row(history, row, moment, score, base_score, adapts)


@step
def _compare(history: History, row: Row, moment: Moment, usual: Floats) -> int:
    """Fills in the errors, and counts the features that have one."""
    known, values, profile = 0, row.values, history.profile
    needed = min(max(history.group["rows"] / 2, 2.0), LATEST)  # a new feature waits until its scale is known
    for j in range(len(values)):
        feature = history.features[j]
        row.seasonal[j] = (1 - moment.share) * profile[moment.earlier, j] + moment.share * profile[moment.later, j]
        if feature["count"]:
            usual[j] = feature["level"] + row.seasonal[j]
        row.known[j] = feature["count"] >= needed and not math.isnan(values[j])
        row.z[LONG_TERM, j] = row.z[SHORT_TERM, j] = 0
        if row.known[j]:
            known += 1
            row.errors[LONG_TERM, j] = values[j] - usual[j]
            row.errors[SHORT_TERM, j] = 0 if moment.after_gap else row.errors[LONG_TERM, j] - feature["recent"]
            for forecast in range(FORECASTS):
                z = row.errors[forecast, j] / history.spreads[forecast, j]["scale"]
                row.z[forecast, j] = min(max(z, -FARTHEST), FARTHEST)
    return known


@step
def _measure(history: History, row: Row, unknown: int) -> None:
    """A feature that is not known adds 1 to a squared distance, as it does on average."""
    for forecast in range(FORECASTS):
        precision = history.precisions[forecast]
        if unknown:
            marginalise(precision, row.known, row.swept)
            precision = row.swept
        euclidean, mahalanobis = measure(row.z[forecast], precision, row.gradient[forecast])
        row.distances[forecast, EUCLIDEAN] = math.sqrt(euclidean + unknown)
        row.distances[forecast, MAHALANOBIS] = math.sqrt(mahalanobis + unknown)
        for j in range(len(row.known)):
            row.precision_diagonal[forecast, j] = precision[j, j]


@step
def _judge(history: History, row: Row, verdict: Record, usual: Floats, blame: Floats) -> float:
    """Returns the score, and says which features are at fault and what they should have been."""
    euclidean, euclidean_forecast = _worst(history, row, EUCLIDEAN)
    mahalanobis, mahalanobis_forecast = _worst(history, row, MAHALANOBIS)
    # A feature that is wild on its own also breaks its relations, which is no fault of its partners.
    correlation_broken = euclidean <= 1 and mahalanobis > euclidean
    forecast = mahalanobis_forecast if correlation_broken else euclidean_forecast
    verdict["raw"], verdict["reason"] = row.distances[LONG_TERM, MAHALANOBIS], correlation_broken
    for j in range(len(row.known)):
        if row.known[j]:
            z, slope = row.z[forecast, j], row.gradient[forecast, j]
            blame[j] = z * (slope if correlation_broken else z)
            if forecast == SHORT_TERM:
                usual[j] += history.features[j]["recent"]
            if correlation_broken:  # what the other features imply
                usual[j] += (z - slope / row.precision_diagonal[forecast, j]) * history.spreads[forecast, j]["scale"]
    return max(euclidean, mahalanobis)


@step
def _worst(history: History, row: Row, norm: int) -> tuple[float, int]:
    long_term = distance_score(history.tails[LONG_TERM, norm], row.distances[LONG_TERM, norm])
    short_term = distance_score(history.tails[SHORT_TERM, norm], row.distances[SHORT_TERM, norm])
    return (short_term, SHORT_TERM) if short_term > long_term else (long_term, LONG_TERM)
