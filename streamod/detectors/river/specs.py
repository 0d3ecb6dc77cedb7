"""Checks what a config says of a river detector, and builds it. Nothing outside `river.anomaly` can be named."""

import inspect
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from streamod.core.errors import suggest

INNER = "anomaly_detector"  # the parameter that holds the detector inside a filter
MAY_BE_ZERO = {"seed", "grace_period", "warmup_period"}
WITHIN_WINDOW = {"window_size", "grace_period", "warmup_period"}
LARGEST = {"height": 16, "n_trees": 1000, "n_bins": 1000, "n_random_cuts": 10_000, "n_neighbors": 1000, "horizon": 1000}
MAX_LEAVES = 2**20


class RiverSpec(NamedTuple):
    kind: Any  # a class of river.anomaly
    params: dict[str, Any]  # all its numbers and flags, defaults included
    inner: "RiverSpec | None"

    def build(self) -> Any:
        return self.kind(**self.params, **({INNER: self.inner.build()} if self.inner else {}))

    @property
    def scorer(self) -> "RiverSpec":
        """The detector that gives the scores, which a filter only passes on."""
        return self.inner or self


def find_class(name: object) -> Any:
    from river import anomaly  # takes seconds to import

    classes = {known.lower(): known for known in anomaly.__all__}
    if name not in anomaly.__all__:
        advice = suggest(str(name), classes)
        for lower, known in classes.items():
            advice = advice.replace(lower, known)
        raise ValueError(f"river.anomaly has no {name!r}; {advice}")
    return getattr(anomaly, str(name))


def read_spec(name: object, given: Mapping[str, Any], window: int) -> RiverSpec:
    kind = find_class(name)
    parameters = inspect.signature(kind).parameters
    settable = {key: found for key, found in parameters.items() if key == INNER or _scalar_types(found)}
    for key in given.keys() - settable.keys():
        if key in parameters:
            raise ValueError(f"{key!r} of {name} cannot be set from a config, which takes only numbers and flags")
        advice = suggest(str(key), settable) if settable else "it takes none"
        raise ValueError(f"{name} has no parameter {key!r}; {advice}")
    params = {key: given.get(key, found.default) for key, found in settable.items()}
    for key, value in params.items():
        if value is inspect.Parameter.empty:
            raise ValueError(f"{name} needs {key!r} in 'params'")
        if key != INNER:
            _check_value(key, value, _scalar_types(settable[key]), window)
    if params.get("n_trees", 0) * 2 ** params.get("height", 0) > MAX_LEAVES:
        raise ValueError(
            f"at a height of {params['height']}, 'n_trees' can be at most {MAX_LEAVES >> params['height']}"
        )
    if params.get("seed", 0) is None:
        params["seed"] = 0  # a replay must give the same scores
    inner = _read_inner(params.pop(INNER), window) if INNER in params else None
    return RiverSpec(kind, params, inner)


def _read_inner(block: object, window: int) -> RiverSpec:
    block = block if isinstance(block, dict) else {"model": block}
    params = block.get("params", {})
    if block.keys() - {"params"} != {"model"} or not isinstance(params, dict):
        raise ValueError(f"write {INNER!r} like {{model: HalfSpaceTrees, params: {{height: 6}}}}")
    if INNER in inspect.signature(find_class(block["model"])).parameters:
        raise ValueError("a filter cannot hold another filter")
    return read_spec(block["model"], params, window)


def _scalar_types(parameter: inspect.Parameter) -> set[str]:
    """The plain types among those that it takes; empty if it needs an object."""
    types = set(str(parameter.annotation).split(" | "))
    return types if types & {"bool", "int", "float"} else set()


def _check_value(key: str, value: Any, types: set[str], window: int) -> None:
    if value is None and "None" in types:
        return
    if "bool" in types:
        if not isinstance(value, bool):
            raise ValueError(f"{key!r} must be true or false, not {value!r}")
    elif "int" in types:
        least, most = int(key not in MAY_BE_ZERO), window if key in WITHIN_WINDOW else LARGEST.get(key, 2**32)
        if type(value) is not int or not least <= value <= most:
            advice = "; for more, raise 'window'" if key in WITHIN_WINDOW else ""
            raise ValueError(f"{key!r} must be a whole number from {least} to {most}, not {value!r}{advice}")
    elif type(value) not in (int, float) or not -math.inf < value < math.inf:
        raise ValueError(f"{key!r} must be a number, not {value!r}")
    elif value < 0 and key != "threshold":
        raise ValueError(f"{key!r} cannot be negative")
