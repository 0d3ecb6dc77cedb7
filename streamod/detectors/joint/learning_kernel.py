"""Updates the forecasts, scales, correlations and limits from a scored row."""

import math

from streamod.core.arrays import Record
from streamod.detectors.joint.distance_kernel import add_products, invert
from streamod.detectors.joint.forecast_kernel import (
    advance_clock,
    detrend_profile,
    least_scale,
    level_rows,
    median_and_spread,
    note_value,
    visit,
)
from streamod.detectors.joint.history_kernel import (
    FORECASTS,
    HALF_HOURS,
    LATEST,
    LONG_TERM,
    MAHALANOBIS,
    NORMS,
    SHORT_TERM,
    History,
    Moment,
    Row,
)
from streamod.detectors.joint.limits_kernel import close_day, count_distance, set_limits, update_recent_mean
from streamod.jit.compile import step

MEMORY = 10_000.0  # rows, for the scales, the correlations and the tails
RECENT_RATE = 0.5  # weight of one row in the short-term correction
LEAST_SHRINKAGE = 0.001  # the least shrinkage of the correlations towards 0, which keeps them invertible
ROWS_PER_FIT = 32  # rows between two fits once warmed up, or the number of features if that is more
# How far above 1 a score may be and still be learned in full, by the time that the trouble counts as a shift.
LEVEL_TOLERANCE = 16.0
SPREAD_TOLERANCE = 2.0


@step
def learn_row(history: History, row: Row, moment: Moment, score: float, base_score: float, adapts: bool) -> None:
    """Learns one row. Without `adapts`, as in training a frozen model, every row has full weight and none fades.

    `base_score` is the score before the seasonal tolerance is applied.
    """
    group = history.group
    if advance_clock(group, history.visits, moment.time):
        close_day(group["peaks"], group["allowances"])
    group["rows"] += 1
    settled = group["rows"] > LATEST and not math.isnan(score)
    anomalous = settled and score > 1
    memory = MEMORY if adapts else math.inf
    level_window = level_rows(group) if adapts else math.inf
    group["strain"] = group["strain"] + 1 if anomalous else max(group["strain"] - 0.25, 0.0)
    if settled:
        severity, lasted = score if adapts else 0.0, group["strain"] / level_window
        _learn_spreads(history, row, _robust_weight(severity, SPREAD_TOLERANCE * lasted), memory)
        _learn_forecasts(history, row, moment, _robust_weight(severity, LEVEL_TOLERANCE * lasted), level_window, adapts)
        _learn_distances(history, row, anomalous and group["was_odd"] > 0)
        group["peaks"][0, moment.half_hour] = max(group["peaks"][0, moment.half_hour], base_score)
    group["was_odd"] = anomalous
    shifted = group["strain"] > level_window
    if shifted:
        group["strain"] = 0
    joined = _learn_values(history, row, shifted)
    group["unfitted_rows"] += 1
    if joined or group["unfitted_rows"] >= min(group["paired_rows"] / 16, max(ROWS_PER_FIT, len(row.values))):
        _fit(history, joined, memory)


@step
def _robust_weight(score: float, tolerance: float) -> float:
    """Returns a row's weight in learning, which falls as its score rises above 1 + `tolerance`."""
    share = (1 + tolerance) / max(score, 1 + tolerance)
    return share * share


@step
def _learn_spreads(history: History, row: Row, weight: float, memory: float) -> None:
    history.group["paired_rows"] += 1
    for forecast in range(FORECASTS):
        for j in range(len(row.known)):
            spread, count = history.spreads[forecast, j], history.features[j]["count"]
            if count < LATEST:
                row.z[forecast, j] = 0
            elif row.known[j]:
                size = weight * row.z[forecast, j]
                spread["energy"] += (size * size - spread["energy"]) / min(count + 1, memory)
            else:  # it moves as its partners suggest, so that it is in step with them when it returns
                row.z[forecast, j] = -row.gradient[forecast, j]
                row.errors[forecast, j] = row.z[forecast, j] * spread["scale"]
        add_products(history.products[forecast], row.z[forecast], weight * weight)


@step
def _learn_forecasts(history: History, row: Row, moment: Moment, weight: float, memory: float, adapts: bool) -> None:
    first_cycle = history.group["days"] * HALF_HOURS < len(history.visits)
    if first_cycle and moment.opens and history.visits[moment.later] > 0:
        detrend_profile(history, moment)
    # In its first cycle the profile merely follows the data, which would flatter a model that is then frozen.
    shapes = adapts or not first_cycle
    early_share, late_share = visit(history.visits, moment) if shapes else (0.0, 0.0)
    recent_rate = (
        _recent_rate(history.tails[SHORT_TERM, MAHALANOBIS], row.distances[SHORT_TERM, MAHALANOBIS]) if adapts else 0.0
    )
    if moment.after_gap and adapts:
        recent_rate = 1.0
    for j in range(len(row.known)):
        feature = history.features[j]
        if feature["count"] < LATEST:
            continue
        error = weight * row.errors[LONG_TERM, j]
        feature["level"] += error / min(feature["count"] + 1, memory)
        history.profile[moment.earlier, j] += early_share * error
        history.profile[moment.later, j] += late_share * error
        feature["recent"] += recent_rate * weight * (row.errors[LONG_TERM, j] - feature["recent"])


@step
def _recent_rate(tail: Record, distance: float) -> float:
    """Returns a lower rate for a lone spike, so that the row after it does not look like a dip."""
    return RECENT_RATE * min(float(max(tail["ordinary"], tail["lately"])) / (distance + 1e-12), 1.0)


@step
def _learn_distances(history: History, row: Row, continues_a_fault: bool) -> None:
    for forecast in range(FORECASTS):
        for norm in range(NORMS):
            tail = history.tails[forecast, norm]
            if not continues_a_fault:
                count_distance(tail, row.distances[forecast, norm])
            update_recent_mean(tail, row.distances[forecast, norm])


@step
def _learn_values(history: History, row: Row, shifted: bool) -> bool:
    """Starts new features from their latest values, and all of them after a shift. Says whether one is new."""
    joined, values = False, row.values
    for j in range(len(values)):
        feature = history.features[j]
        if math.isnan(values[j]):
            continue
        history.latest[j, int(feature["count"]) % LATEST] = values[j] - row.seasonal[j]
        note_value(feature, values[j])
        new = feature["count"] <= LATEST
        if new or shifted:
            feature["level"], deviation = median_and_spread(history.latest[j], feature["count"])
            feature["recent"] = 0
            if new or deviation > 2 * history.spreads[LONG_TERM, j]["scale"]:
                for forecast in range(FORECASTS):
                    spread = history.spreads[forecast, j]
                    spread["scale"], spread["energy"] = max(deviation, least_scale(feature)), 1
        joined |= feature["count"] == LATEST
    return joined


@step
def _fit(history: History, start_over: bool, memory: float) -> None:
    """Brings the scales, the inverse correlations and the limits up to date, and lets their history fade."""
    group, width = history.group, len(history.features)
    kept = math.exp(-group["unfitted_rows"] / min(group["rows"], memory))
    group["unfitted_rows"] = 0
    if start_over:
        group["paired_rows"] = 0
    shrinkage = max((width / (width + group["paired_rows"])) ** 2, LEAST_SHRINKAGE)
    for forecast in range(FORECASTS):
        products = history.products[forecast]
        invert(products, shrinkage, history.precisions[forecast])
        for j in range(width):
            for k in range(width):
                products[j, k] *= 0.0 if start_over else kept
            spread = history.spreads[forecast, j]
            deviation = spread["scale"] * math.sqrt(spread["energy"])
            spread["scale"] = max(deviation, least_scale(history.features[j]))
            spread["energy"] = (deviation / spread["scale"]) ** 2
        for norm in range(NORMS):
            set_limits(history.tails[forecast, norm], min(group["rows"], group["paired_rows"] + LATEST), kept)
