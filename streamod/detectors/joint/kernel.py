"""Scores a row of features by its errors against two forecasts, each taken alone and together."""

import math

from streamod.core.arrays import Flags, Floats, Ids, Record, Records
from streamod.detectors.joint.distance_kernel import marginalise, measure
from streamod.detectors.joint.forecast_kernel import moment_of
from streamod.detectors.joint.history_kernel import (
    ALONE,
    FORECASTS,
    HALF_HOURS,
    LASTING,
    LATEST,
    SUDDEN,
    TOGETHER,
    History,
    Moment,
    Row,
)
from streamod.detectors.joint.learning_kernel import learn_row
from streamod.detectors.joint.limits_kernel import judged
from streamod.jit.compile import scanning_kernel, step

LARGEST = 1e301  # so that sums of a few values stay finite
FARTHEST = 1e30  # scales; and so do sums of squares
SEASONAL_CYCLES = 2  # before them, the profile follows whatever happens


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
        moment, score, unexcused = moment_of(history, times[i], utc_offsets[i]), math.nan, math.nan
        known = _compare(history, row, moment, usual[i])
        if history.group["days"] * HALF_HOURS >= SEASONAL_CYCLES * len(history.visits):
            for j in range(width):
                seasonal[i, j] = row.rhythm[j]
        if known:
            _measure(history, row, width - known)
            unexcused = _judge(history, row, verdicts[i], usual[i], blame[i])
            verdicts[i]["score"] = score = unexcused / max(history.group["allowances"][moment.half_hour], 1.0)
        if learn[i]:
            learn_row(history, row, moment, score, unexcused, adapts)


@step
def _compare(history: History, row: Row, moment: Moment, usual: Floats) -> int:
    """Fills in the errors, and counts the features that have one."""
    known, values, profile = 0, row.values, history.profile
    needed = min(max(history.group["rows"] / 2, 2.0), LATEST)  # a latecomer waits until its scale means something
    for j in range(len(values)):
        feature = history.features[j]
        row.rhythm[j] = (1 - moment.share) * profile[moment.earlier, j] + moment.share * profile[moment.later, j]
        if feature["count"]:
            usual[j] = feature["level"] + row.rhythm[j]
        row.known[j] = feature["count"] >= needed and not math.isnan(values[j])
        row.z[LASTING, j] = row.z[SUDDEN, j] = 0
        if row.known[j]:
            known += 1
            row.errors[LASTING, j] = values[j] - usual[j]
            row.errors[SUDDEN, j] = 0 if moment.after_gap else row.errors[LASTING, j] - feature["recent"]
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
        alone, together = measure(row.z[forecast], precision, row.pulls[forecast])
        row.distances[forecast, ALONE] = math.sqrt(alone + unknown)
        row.distances[forecast, TOGETHER] = math.sqrt(together + unknown)
        for j in range(len(row.known)):
            row.firmness[forecast, j] = precision[j, j]


@step
def _judge(history: History, row: Row, verdict: Record, usual: Floats, blame: Floats) -> float:
    """Returns the score, and says which features are at fault and what they should have been."""
    alone, alone_forecast = _worst(history, row, ALONE)
    together, together_forecast = _worst(history, row, TOGETHER)
    # A feature that is wild on its own also breaks its relations, which is no fault of its partners.
    out_of_step = alone <= 1 and together > alone
    forecast = together_forecast if out_of_step else alone_forecast
    verdict["raw"], verdict["reason"] = row.distances[LASTING, TOGETHER], out_of_step
    for j in range(len(row.known)):
        if row.known[j]:
            z, pull = row.z[forecast, j], row.pulls[forecast, j]
            blame[j] = z * (pull if out_of_step else z)
            if forecast == SUDDEN:
                usual[j] += history.features[j]["recent"]
            if out_of_step:  # what the other features imply
                usual[j] += (z - pull / row.firmness[forecast, j]) * history.spreads[forecast, j]["scale"]
    return max(alone, together)


@step
def _worst(history: History, row: Row, way: int) -> tuple[float, int]:
    lasting = judged(history.tails[LASTING, way], row.distances[LASTING, way])
    sudden = judged(history.tails[SUDDEN, way], row.distances[SUDDEN, way])
    return (sudden, SUDDEN) if sudden > lasting else (lasting, LASTING)
