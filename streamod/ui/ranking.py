"""Finds the series that fit a search, the most anomalous first."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import orjson
import polars as pl

from streamod.core.arrays import Flags
from streamod.ui.history import DetectorScores

MOST_WORDS = 20
_BETWEEN_WORDS = re.compile(r"[\s,{}]+")
_WARMING_UP = -1.0


class Ranked(NamedTuple):
    detector: str
    slot: int
    key: bytes
    score: float


class Ranking(NamedTuple):
    top: list[Ranked]
    matching: int
    warming_up: int  # of all series


def rank(
    latest_scores: Sequence[DetectorScores], firing: Collection[tuple[str, bytes]], search: str, limit: int
) -> Ranking:
    """Firing series come first, and those that are warming up or have stopped last."""
    words = [word for word in _BETWEEN_WORDS.split(search.lower()) if word][:MOST_WORDS]
    best: list[tuple[float, Ranked]] = []
    matching = warming_up = 0
    for detector, keys, slots, scores in latest_scores:
        warming_up += int(np.isnan(scores).sum())
        order = np.nan_to_num(scores, nan=_WARMING_UP)
        open_keys = [key for name, key in firing if name == detector]
        if words or open_keys:
            column = pl.Series(keys, dtype=pl.Binary).gather(slots)
            order += 1e9 * column.is_in(pl.Series(open_keys, dtype=pl.Binary).implode()).to_numpy()
            fits = _fits(column, [word for word in words if word not in detector.lower()])
            slots, scores, order = slots[fits], scores[fits], order[fits]
        matching += len(slots)
        candidates = np.flatnonzero(order >= (np.partition(order, -limit)[-limit] if len(order) > limit else -np.inf))
        for i in candidates[np.argsort(-order[candidates], kind="stable")[:limit]].tolist():
            best.append((order[i], Ranked(detector, int(slots[i]), keys[slots[i]], float(scores[i]))))
    best.sort(key=lambda entry: -entry[0])
    return Ranking([ranked for _, ranked in best[:limit]], matching, warming_up)


def _fits(keys: pl.Series, words: list[str]) -> Flags:
    fits = np.ones(len(keys), bool)
    if words:
        texts = keys.cast(pl.String).str.to_lowercase()
        for word in words:
            fits &= texts.str.contains_any(_spellings(word)).to_numpy()
    return fits


def _spellings(word: str) -> list[str]:
    """Returns the forms that a search word can have in a series key, which is JSON.

    >>> _spellings("host=web")[-1], _spellings('host="web-1"')[-1]
    ('"host":"web', '"host":"web-1"')
    """
    spellings = [orjson.dumps(word).decode()[1:-1]]
    if pair := re.fullmatch(r'([^=]+)="?(.*?)("?)', word):
        spellings.append(orjson.dumps({pair[1]: pair[2]}).decode()[1:-2] + pair[3])
    return spellings
