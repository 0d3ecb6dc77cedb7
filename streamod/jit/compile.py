"""The decorators that turn Python into machine code, and the cache that keeps it."""

import hashlib
import logging
import re
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])
log = logging.getLogger(__name__)

_PACKAGE_PARENT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (streamod\.[\w.]+) import", re.MULTILINE)


def kernel(function: F) -> F:
    """A loop that Python calls. It is compiled on first use, cached on disk, and runs without the GIL."""
    return _cached(function)


def scanning_kernel(function: F) -> F:
    """A kernel that makes no array, so needs no reference counts. They cost a scan of bytes more than its work."""
    return _cached(function, _nrt=False)


def brief_kernel(function: F) -> F:
    """A scanning kernel that keeps the GIL, since giving it up would take longer than its work."""
    return _cached(function, _nrt=False, nogil=False)


def _cached(function: F, nogil: bool = True, **options: bool) -> F:
    configured = numba.config.CACHE_DIR
    folder, writable = _cache_folder(), not _cache_fault()
    numba.config.CACHE_DIR = str(folder / _source_digest(Path(function.__code__.co_filename)))
    try:
        return cast(F, numba.njit(function, cache=writable, nogil=nogil, error_model="numpy", **options))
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
    """Why nothing can be kept, if so. numba would fall back on a folder where it misses changes, or else raise."""
    folder = _cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        return f"cannot write {folder}: {error.strerror}"
    return ""


@cache
def _source_digest(path: Path) -> str:
    """Covers the imported files too, since numba's own check misses a change to a step in another file."""
    source = path.read_bytes()
    imported = (_PACKAGE_PARENT / f"{name.decode().replace('.', '/')}.py" for name in _OWN_IMPORT.findall(source))
    digests = "".join(_source_digest(file) for file in imported if file.exists())
    return hashlib.sha256(source + digests.encode()).hexdigest()[:16]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("streamod."):
            self.said = True
            if fault := _cache_fault():
                log.warning("%s, so each run compiles for some seconds; set NUMBA_CACHE_DIR to another folder", fault)
            else:
                log.info("compiling for this machine; it takes some seconds, and later runs skip it")

    def on_end(self, ended: Any) -> None:
        """Nothing to say: the run goes on."""


event.register("numba:compile", _CompileNotice())
