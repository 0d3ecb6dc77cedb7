"""Decides what in a changed config is still the same thing as before."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from streamod.core.settings import Component
from streamod.sources.paths import find_files

Description = dict[str, Any]
_SAMPLED_BYTES = 1 << 20


def describe(settings: Component) -> Description:
    """The settings as JSON, and under "shaping" those whose change makes learned state useless."""
    whole = settings.model_dump(mode="json", by_alias=True)
    tuning = {key for kind in type(settings).__mro__ for key in vars(kind).get("tuning_keys", ())}
    shaping = {key: value for key, value in whole.items() if key not in tuning}
    if train := getattr(settings, "train", None):
        shaping["train"] = [_digest(path) for path in find_files(train)]  # moving the files changes nothing
    return {"settings": whole, "shaping": shaping}


def changed_keys(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """A key that an earlier release did not have counts as unchanged."""
    return [key for key, value in before.items() if now.get(key, value) != value]


def meaning_of(description: Description) -> int:
    return zlib.crc32(orjson.dumps(description["shaping"], option=orjson.OPT_SORT_KEYS))


def pair_detectors(saved: Sequence[Description], current: Sequence[Description]) -> dict[int, int]:
    """For each current detector that can carry on from a saved one, the index of that one."""
    pairs: dict[int, int] = {}
    for same in (("name", "match"), ("match",), ("name",)):
        for index, now in enumerate(current):
            for old, before in enumerate(saved):
                alike = not changed_keys(before["shaping"], now["shaping"])
                alike = alike and all(before["settings"][key] == now["settings"][key] for key in same)
                if alike and index not in pairs and old not in pairs.values():
                    pairs[index] = old
    return pairs


def _digest(path: Path) -> list[int]:
    with path.open("rb") as file:
        return [path.stat().st_size, zlib.crc32(file.read(_SAMPLED_BYTES))]
