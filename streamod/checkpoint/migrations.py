"""Brings a checkpoint of an older format up to date. Each migration is a plain function, and is never edited later."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Facts = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


def _from_version_1(facts: Facts, arrays: Arrays) -> None:
    new = ["series/ahead/state", "series/ahead/held"]
    new += [f"series/screen/{table}" for table in ("state", "early", "gaps", "serial")]
    for index in range(1 + len(facts["engine"]["transforms"])):  # the first is that of the default aggregates
        new += [f"transforms/{index}/{table}" for table in ("runs", "followers", "waits")]
    for index in range(len(facts["engine"]["detectors"])):
        new += [f"detectors/{index}/{table}" for table in ("glitches", "incidents/held", "model/trained/state")]
    present = {name.rpartition("/")[0] for name in arrays}  # version 1 may or may not have `runs` and `followers`
    facts["new_tables"] = [table for table in new if table not in present]

    levels = [(name, "f8") for name in ("opening", "closing", "lowest", "highest")]
    season = np.dtype([*levels, ("jump_second", "f4"), ("known", "?")], align=True)
    for index, detector in enumerate(facts["engine"]["detectors"]):
        if detector["settings"]["type"] == "auto":
            model = f"detectors/{index}/model/state"
            arrays[f"{model}/seasons"] = np.zeros(len(arrays[f"{model}/series"]), season)


MIGRATIONS: dict[int, Callable[[Facts, Arrays], None]] = {1: _from_version_1}  # by the version that each one reads
FORMAT_VERSION = max(MIGRATIONS) + 1


def migrate(version: int, facts: Facts, arrays: Arrays) -> None:
    for old in range(version, FORMAT_VERSION):
        MIGRATIONS[old](facts, arrays)
