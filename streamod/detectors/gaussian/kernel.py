"""A drifting Gaussian density, kept as each feature's moments and a factor of their correlations."""

import math

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Record, Records
from streamod.detectors.gaussian.cholesky_kernel import add_outer_product, leave_out
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.moments_kernel import learning_weight, updated_moments, usable_deviation

MOMENTS = np.dtype(
    [
        ("count", "f8"),
        ("clock", "f8"),
        ("mean", "f8"),
        ("deviation", "f8"),
        ("squared_weights", "f8"),  # their sum, whose inverse is how many equal samples the history is worth
    ]
)
TERM = np.dtype(
    [
        ("samples", "f8"),  # what the feature's history is worth; 0 leaves it out of this row
        ("scale", "f8"),
        ("z", "f8"),
        ("floor", "f8"),  # a pivot this small means that it is constant, or follows from the features before it
        ("pivot", "f8"),  # the share of its deviation that those features leave unexplained
        ("innovation", "f8"),  # the part of z that they leave unexplained, over the pivot
    ]
)
DEPENDENT = 1e-6
FARTHEST = 1e100  # standard deviations; its square is still finite
LOG_2PI = math.log(2 * math.pi)


@scanning_kernel
def score_and_learn(
    slots: Ids,
    times: Floats,
    values: Floats,
    learn: Flags,
    moments: Records,
    factors: Floats,
    full: bool,
    log_epsilon: float,
    chi_square_limits: Floats,
    decay_per_sample: float,
    half_life_seconds: float,
    least_deviations: Floats,
    terms: Records,
    vector: Floats,
    marginal: Floats,
    verdicts: Records,
    usual: Floats,
    blame: Floats,
) -> None:
    """Scores a row's distance over the farthest that is normal: by `log_epsilon`, or if that is NaN, by the limits.

    A feature is left out while it varies less than its least deviation. `terms`, `vector` and `marginal` are scratch.
    """
    width = values.shape[1]
    for i, slot in enumerate(slots):
        features, factor = moments[slot], factors[slot]
        used, fewest_samples = _standardise(values[i], features, least_deviations, terms, usual[i])
        if used:
            # With no more rows than features, any correlation looks perfect.
            correlated = full and fewest_samples > used + 0.5
            if correlated:
                _decorrelate(terms, _without_missing(factor, terms, used, marginal, vector), vector)
            _judge(verdicts[i], terms, full, correlated, log_epsilon, chi_square_limits, usual[i, 0])
            for j in range(width):
                if terms[j]["samples"]:
                    blame[i, j] = terms[j]["z"] * (vector[j] if correlated else terms[j]["z"])
        if learn[i]:
            for j in range(width):
                kept, vector[j] = _learn(features[j], values[i, j], times[i], decay_per_sample, half_life_seconds)
                if full:
                    for k in range(j + 1):
                        factor[k, j] *= kept
            if full:
                add_outer_product(factor, vector, 0)


@step
def _standardise(values: Floats, features: Records, least: Floats, terms: Records, usual: Floats) -> tuple[int, float]:
    """Fills `terms` as for independent features. Returns how many can be scored, and their shortest history."""
    used, fewest_samples = 0, math.inf
    for j in range(len(terms)):
        feature, term, mean = features[j], terms[j], features[j]["mean"]
        term["samples"], term["z"], term["floor"], term["pivot"] = 0, 0, 1, 1
        if feature["count"] >= 2:
            usual[j] = mean
            if not math.isnan(values[j]) and feature["deviation"] >= least[j]:
                scale = usable_deviation(mean, feature["deviation"])
                term["samples"], term["scale"] = 1 / feature["squared_weights"], scale
                term["z"] = _limited((values[j] - mean) / scale)
                term["floor"] = max(usable_deviation(mean, 0.0) / scale, DEPENDENT)
                used, fewest_samples = used + 1, min(fewest_samples, term["samples"])
        term["innovation"] = term["z"]
    return used, fewest_samples


@step
def _limited(z: float) -> float:
    return min(max(z, -FARTHEST), FARTHEST)


@step
def _without_missing(factor: Floats, terms: Records, used: int, marginal: Floats, scratch: Floats) -> Floats:
    width = len(terms)
    if used == width:
        return factor
    for j in range(width):
        for k in range(j, width):
            marginal[j, k] = factor[j, k]
    for j in range(width):
        if not terms[j]["samples"]:
            leave_out(marginal, j, scratch)
    return marginal


@step
def _decorrelate(terms: Records, factor: Floats, pulls: Floats) -> None:
    """Finds the innovations, and leaves R⁻¹z in `pulls`; times z, those add up to the squared distance."""
    width = len(terms)
    for j in range(width):
        terms[j]["pivot"] = max(factor[j, j], terms[j]["floor"])
        terms[j]["innovation"] = innovation = _limited(terms[j]["innovation"] * (1 / terms[j]["pivot"]))
        for k in range(j + 1, width):
            terms[k]["innovation"] -= factor[j, k] * innovation
    for j in range(width - 1, -1, -1):
        rest = terms[j]["innovation"]
        for k in range(width - 1, j, -1):
            rest -= factor[j, k] * pulls[k]
        pulls[j] = _limited(rest * (1 / terms[j]["pivot"]))


@step
def _judge(
    verdict: Record, terms: Records, full: bool, correlated: bool, log_epsilon: float, limits: Floats, mean: float
) -> None:
    """Fills in the score, the log density, and for one metric the band."""
    log_peak, distance, rank = _density(terms, full)
    verdict["raw"] = log_peak - 0.5 * distance
    limit = limits[rank] if math.isnan(log_epsilon) else 2 * (log_peak - log_epsilon)
    if len(terms) == 1:
        samples, spread = terms[0]["samples"], _variance_ratio(terms[0], full)
        if math.isnan(log_epsilon):  # `_chi_square`, solved for the distance
            limit = (samples + 1) * math.expm1(limit / (samples - 1.5)) / spread
        reach = terms[0]["scale"] * math.sqrt(max(limit, 0.0) * spread)
        verdict["expected"], verdict["lower"], verdict["upper"] = mean, mean - reach, mean + reach
    elif math.isnan(log_epsilon):
        distance = _chi_square(terms, correlated)
        if full and not correlated:
            limit = max(rank, 1) * limits[1]  # holds even if the features all move as one
    # No limit is left where even the peak of the density is below epsilon.
    verdict["score"] = math.sqrt(distance / limit if limit > 0 else 1 + distance - limit)


@step
def _variance_ratio(term: Record, full: bool) -> float:
    """The variance that the density uses, over the population variance that is kept."""
    samples: float = term["samples"]
    return samples / (samples - 1) if full else 1.0


@step
def _density(terms: Records, full: bool) -> tuple[float, float, int]:
    """The log density at the mean, the squared Mahalanobis distance, and the number of free dimensions."""
    log_peak, distance, rank = 0.0, 0.0, 0
    for j in range(len(terms)):
        term = terms[j]
        if term["samples"]:
            spread = _variance_ratio(term, full)
            distance += term["innovation"] * term["innovation"] / spread
            if term["pivot"] > term["floor"]:
                log_peak -= math.log(term["scale"] * term["pivot"] * math.sqrt(spread)) + 0.5 * LOG_2PI
                rank += 1
    return log_peak, distance, rank


@step
def _chi_square(terms: Records, correlated: bool) -> float:
    """The squared distance, corrected for the uncertainty of a short history.

    Each innovation follows Student's t, independently of the others, with a degree of freedom less for each feature
    that it was regressed on. With f degrees, (f − ½) log(1 + t²/f) is close to a squared standard normal.
    """
    total, leverage, regressors = 0.0, 1.0, 0
    for j in range(len(terms)):
        term = terms[j]
        if term["samples"]:
            share = term["innovation"] * term["innovation"] / (term["samples"] + 1)
            total += (term["samples"] - regressors - 1.5) * math.log(1 + share / leverage)
            if correlated and term["pivot"] > term["floor"]:
                leverage, regressors = leverage + share, regressors + 1
    return total


@step
def _learn(feature: Record, value: float, time: float, decay: float, half_life_seconds: float) -> tuple[float, float]:
    """Updates the moments. Returns a and b, by which the correlations become aᵢaⱼRᵢⱼ + bᵢbⱼ."""
    if math.isnan(value):
        return 1.0, 0.0
    mean, deviation, count = feature["mean"], feature["deviation"], feature["count"]
    weight = learning_weight(count + 1, time - feature["clock"], decay, half_life_seconds)
    feature["mean"], feature["deviation"] = updated_moments(mean, deviation, value, weight)
    feature["squared_weights"] = (1 - weight) * (1 - weight) * feature["squared_weights"] + weight * weight
    feature["clock"] = max(time, feature["clock"]) if count else time
    feature["count"] = count + 1
    if not count:
        return 0.0, 0.0
    scale = usable_deviation(feature["mean"], feature["deviation"])
    kept = math.sqrt(1 - weight) * (usable_deviation(mean, deviation) / scale)
    return kept, 2 * math.sqrt(weight * (1 - weight)) * ((0.5 * value - 0.5 * mean) / scale)
