"""The decorators that turn Python into machine code, and the cache that keeps it."""

import hashlib
import logging
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])
log = logging.getLogger(__name__)

_IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: F) -> F:
    """A loop that Python calls. It is compiled on first use, cached on disk, and runs without the GIL."""
    return _cached(function)


def scanning_kernel(function: F) -> F:
    """A kernel that allocates no array, and so runs without numba's reference counting."""
    # `_nrt` is private to numba, whose version is capped for it. It makes the scan of logfmt four times as fast.
    return _cached(function, _nrt=False)


def _cached(function: F, **options: bool) -> F:
    configured = numba.config.CACHE_DIR
    folder, writable = _cache_folder(), not _cache_fault()
    numba.config.CACHE_DIR = str(folder / cache_key(function.__module__))
    try:
        return cast(F, numba.njit(function, cache=writable, nogil=True, error_model="numpy", **options))
    finally:
        numba.config.CACHE_DIR = configured


def step(function: F) -> F:
    """A part of a kernel, which the compiler inlines into it. Called from Python, it is plain Python."""
    # Unlike `njit`, this builds no entry from Python, which would add a third to the time to compile.
    return cast(F, register_jitable(error_model="numpy", forceinline=True)(function))


def _cache_folder() -> Path:
    return Path(numba.config.CACHE_DIR or user_cache_path("streamod"))


@cache
def _cache_fault() -> str:
    """Why the cache cannot be written, or "". numba would raise, or use a folder that `cache_key` does not cover."""
    folder = _cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        return f"cannot write {folder}: {error.strerror}"
    return ""


@cache
def cache_key(module: str) -> str:
    """A digest of the module and of what it imports, since numba misses a change to a step in another file."""
    source = _source(module)
    imported = "".join(cache_key(name) for name in _imports(module, source) if name != module)
    return hashlib.sha256((source + imported).encode()).hexdigest()[:16]


def _source(module: str) -> str:
    return Path(sys.modules[module].__file__ or "").read_text("utf-8")


def _imports(module: str, source: str) -> Iterator[str]:
    """The imported modules that can hold steps or their constants: streamod's own, and any named `*kernel`."""
    for origin, listed in _IMPORT.findall(source):
        parent = resolve_name(origin, sys.modules[module].__package__)
        names = [f"{parent}.{name}".lstrip(".") for name in re.findall(r"[\w.]+", listed)]
        for name in (parent, *names):
            if name in sys.modules and (name.startswith("streamod.") or name.endswith("kernel")):
                yield name


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Logs once that kernels are being compiled, which explains a slow first run."""

    logged = False

    def on_start(self, started: Any) -> None:
        if not self.logged and started.data["dispatcher"].py_func.__module__.startswith("streamod."):
            self.logged = True
            if fault := _cache_fault():
                log.warning("%s, so each run compiles for some seconds; set NUMBA_CACHE_DIR to another folder", fault)
            else:
                log.info("compiling for this machine; it takes some seconds, and later runs skip it")

    def on_end(self, ended: Any) -> None:
        """numba requires this method."""


event.register("numba:compile", _CompileNotice())
