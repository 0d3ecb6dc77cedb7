"""Sets the interpreter up for long work on batches."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of glibc's `mallopt`


def prepare_for_imports() -> None:
    gc.set_threshold(10_000)  # imports and new series make many objects; much higher, and cycles would pile up
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts a thread for each core, which spins unused


def prepare_for_batches() -> None:
    """Call it once the libraries are imported."""
    gc.freeze()  # the collector need not walk the libraries again and again
    sys.setswitchinterval(0.0005)  # a parser that is back from polars should not wait long for its turn
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # or each batch's arrays come as fresh pages, at a cost
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
