"""Shortens numba's start, for a process that runs no compiled code but ours."""

import sys
from importlib import import_module

_BLAS = "scipy.linalg.cython_blas"


def start_without_blas() -> None:
    """numba imports SciPy's linear algebra, a tenth of a short run, only to learn whether it could use it."""
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS]
