"""Calls from Python that cost little more than a built-in's.

numba checks and unpacks every argument on every call, which takes many times longer than scoring a row. Arguments that
stay the same are therefore unpacked once, into memory of their own, and a call passes only the address of that.
"""

import inspect
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import MethodType
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import NativeValue, models, register_model, unbox

from streamod.jit.compile import scanning_kernel

Call = Callable[[Any, float], Any]
Pinned = list[Any]  # to a kernel, a pointer; it is indexed as in C


def pin(kernels: tuple[Any, ...], calls: Sequence[Any], fixed: object) -> list[Call]:
    """Each `kernel(pinned, a, b)` as a function of the two numbers. Text in their place raises a TypeError.

    `pinned[n]` holds the n-th call as a function and its arguments, and then `fixed`. The calls may differ only in the
    values and lengths of their arguments, and no array may be resized afterwards. Unless the calls are each a `partial`
    of a kernel, all this runs as plain Python.
    """
    if not all(isinstance(call, partial) and hasattr(call.func, "py_func") for call in calls):
        pinned = [(call, (), fixed) for call in calls]
        return [partial(_call_plainly, getattr(each, "py_func", each), pinned) for each in kernels]
    contents = [(call.func, _signature(call.func).bind(*call.args, **call.keywords).args, fixed) for call in calls]
    callee, arguments, _ = contents[0]
    size, store, *entries = _compiled(kernels, callee, numba.typeof(arguments), numba.typeof(fixed))
    address = _Address(np.empty(size * len(calls), np.uint8), contents)
    for number, each in enumerate(contents):
        store(address + number * size, each)
    return [MethodType(entry, address) for entry in entries]  # quicker to call than a `partial`


def _call_plainly(function: Callable[..., float], pinned: Pinned, a: float, b: float) -> float:
    return function(pinned, float(+a), float(+b))  # text has no plus


_signature = cache(inspect.signature)


@cache
def _compiled(kernels: tuple[Any, ...], callee: Any, arguments: Any, fixed: Any) -> tuple[Any, ...]:
    """The bytes that one call takes, and the entries to `_store` and the kernels, which check no types."""
    with warnings.catch_warnings(action="ignore", category=numba.NumbaExperimentalFeatureWarning):
        callee.compile(tuple(arguments))
        kind = types.Tuple((types.FunctionType(callee.overloads[tuple(arguments)].signature), arguments, fixed))
        size = callee.targetctx.get_abi_sizeof(callee.targetctx.get_value_type(kind))
        store = cast(Any, _store).compile((_Pointer(kind), kind))
        return size, store, *(each.compile((_Pointer(kind), _NUMBER, _NUMBER)) for each in kernels)


class _Address(int):
    """Keeps alive the memory, and the objects that the memory refers to."""

    memory: Any
    contents: Any

    def __new__(cls, memory: Any, contents: Any) -> "_Address":
        address = super().__new__(cls, memory.ctypes.data)
        address.memory, address.contents = memory, contents
        return address


@scanning_kernel
def _store(pinned: Pinned, contents: Any) -> None:
    pinned[0] = contents


class _Pointer(types.CPointer):  # type: ignore[misc]
    """One that Python passes as an int."""


class _Number(types.Float):  # type: ignore[misc]
    """A float64 that is not parsed from text, as numba's own is."""

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.exact if other == types.float64 else None


_NUMBER = _Number("float64")
register_model(_Pointer)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, manager[kind.dtype].get_value_type().as_pointer())
)
register_model(_Number)(lambda manager, _: manager[types.float64])


@unbox(_Pointer)  # type: ignore[untyped-decorator]
def _unbox_pointer(kind: Any, given: Any, c: Any) -> Any:
    return NativeValue(c.builder.bitcast(c.pyapi.long_as_voidptr(given), c.context.get_value_type(kind)))


@unbox(_Number)  # type: ignore[untyped-decorator]
def _unbox_number(kind: Any, given: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.float_as_double(given), is_error=c.pyapi.c_api_error())
