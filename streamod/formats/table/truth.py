"""The column that says which rows are anomalous, which a backtest judges by."""

import re
from collections.abc import Sequence

import numpy as np

from streamod.core.arrays import Flags, Floats
from streamod.core.text import excerpt
from streamod.formats.base import Rejects
from streamod.formats.table.cells import filled, plain_numbers, text_at, texts
from streamod.formats.table.columns import Column
from streamod.formats.table.numbers import MISSING_WORDS, read_numbers

TRUTH_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "x", "wahr", "ja", "anomaly", "anomalous", "abnormal", "outlier"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "nein", "normal", "ok", "inlier", *MISSING_WORDS), 0.0),
}
_ANOMALY = "anomal(y|ies|ous)|outliers?|abnormal|changepoint|groundtruth"
_ALWAYS_ANSWERS = re.compile(rf"(is|has|known|true|injected)?({_ANOMALY})(label|flag|type|class|kind|id)?")
_ANSWERS_IF_FLAGS = re.compile(
    rf".*({_ANOMALY}|label(s|l?ed)?|truth).*|gt|class|target|ytrue|(is|in|has)?(normal)?(incident|attack|outage|fault|fraud)"
    r"(flag)?|(is)?normal"
)
_FLAG_WORDS = {*TRUTH_WORDS, "attack", *(f"{number}{end}" for number in (-1, 0, 1) for end in ("", ".0"))}
_SAMPLED_CELLS = 1000


def holds_answers(column: Column) -> bool:
    """Whether a column says which rows are anomalous. A name such as `label` counts only if the cells are yes or no."""
    name = re.sub(r"[\W_]", "", column.name.lower())
    if _ALWAYS_ANSWERS.fullmatch(name):
        return True
    if not _ANSWERS_IF_FLAGS.fullmatch(name):
        return False
    rows = np.flatnonzero(filled(column.cells))
    written = {text.strip().lower() for text in texts(column.cells, rows[:: len(rows) // _SAMPLED_CELLS + 1])}
    return bool(written) and written <= _FLAG_WORDS


def read_truth(columns: Sequence[Column], name: str, usable: Flags, rejects: Rejects) -> Floats | None:
    """Above 0 for an anomalous row, 0 for a normal one or an empty cell, and below 0 for one that was not labelled."""
    column = next((each for each in columns if name.lower() in (each.name.lower(), each.title.lower())), None)
    if column is None:
        return None
    cells = column.cells
    truth = plain_numbers(cells)
    if (odd := np.flatnonzero(np.isnan(truth) & filled(cells))).size:
        words = np.array([TRUTH_WORDS.get(text.strip().lower(), np.nan) for text in texts(cells, odd)])
        truth[odd] = np.where(np.isnan(words), read_numbers(cells)[odd], words) if np.isnan(words).any() else words
        advice = "is not a label, so the row counts as normal; write 1 or true for an anomaly, and 0 or false otherwise"
        unknown = np.isnan(truth) & filled(cells) & usable
        rejects.add("bad_label", unknown, lambda row: f"{name} {excerpt(text_at(cells, row))} {advice}")
    return np.nan_to_num(truth)
