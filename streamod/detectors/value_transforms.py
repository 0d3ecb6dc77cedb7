"""The `transform` key: rising functions that make a skewed metric look more like a bell curve."""

from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from streamod.core.arrays import Floats
from streamod.core.errors import suggest


class ValueTransform(NamedTuple):
    apply: Callable[[Floats], Floats]  # NaN for a value outside its domain
    undo: Callable[[Floats], Floats]


def _mirrored(function: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    return lambda values: np.copysign(function(np.abs(values)), values)


VALUE_TRANSFORMS = {
    "log": ValueTransform(lambda values: np.log(np.where(values > 0, values, np.nan)), np.exp),
    "log1p": ValueTransform(_mirrored(np.log1p), _mirrored(np.expm1)),
    "sqrt": ValueTransform(_mirrored(np.sqrt), _mirrored(np.square)),
    "cbrt": ValueTransform(np.cbrt, lambda values: values * values * values),
}


def _known_names(value: object) -> object:
    """One plain message, where the union's own check would give one for each of its members."""
    valid = ["none", *VALUE_TRANSFORMS]
    for name in value.values() if isinstance(value, dict) else [value]:
        if name not in valid:
            raise ValueError(f"unknown transform {name!r}; {suggest(str(name), valid)}")
    return value


_Name = Literal["none", "log", "log1p", "sqrt", "cbrt"]
Transform = Annotated[_Name | dict[str, _Name], BeforeValidator(_known_names)]
