"""What some rows of a table hold: the kinds of each field's cells, and a fingerprint for each cell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamod.core.arrays import Fingerprints, Flags, Floats, Indices
from streamod.core.batch import salt
from streamod.formats.table.cells import filled, fingerprints, plain_numbers, texts
from streamod.formats.table.columns import Column
from streamod.formats.table.field_names import hint_of
from streamod.formats.table.numbers import is_missing, looks_numeric

_READ_CELLS = 300  # of a block's cells that are not plain numbers; they stand for the rest
_MOST_WORDS = 100  # different ones that a field remembers, and as many numbers
_FAILED_READING = re.compile(r"[<>≤≥~].*|#.*[!?]|\W+|err(or)?|tb[acd]|fail(ed)?|time ?out|unknown|pending|offline")
_STATUS = re.compile(
    r"ok(ay)?|good|bad|normal|(un)?healthy|degraded|success|(succeed|pass|fail)(ed|ure)?|err(or)?|warn(ing)?|critical"
    r"|alarm|yes|no|true|false|(pass|fail|runn|start|stopp|terminat)ing|stopped|crash\w*|(not ?)?ready"
    r"|(dis)?connected|online|auto(matic)?|manual|maintenance|v\d+(\.\d+)+"
)
_SENTENCE = re.compile(r"\S+ [a-z]\S* \S")
_NUMBERED_NAME = re.compile(r"(\D{2,}?)(\d+|[-_ ][A-Za-z])")
_SHORT_DURATION = re.compile(r"\d+s")


@dataclass
class Field:
    name: str
    numbers: float = 0  # how many of its cells hold one
    words: Counter[str] = field(default_factory=Counter)  # the same for each other text, roughly
    examples: set[float | str] = field(default_factory=set)  # some of the numbers
    is_whole: bool = True
    is_quoted: bool = False  # whether the format marks its numbers as text
    pieces: list[tuple[int, Fingerprints]] = field(default_factory=list)  # each from this row on, 0 for no value

    def add(self, column: Column, rows: Indices, first: int) -> None:
        """Takes these rows of the column, as the profile's rows from `first` on."""
        has_value = (filled(column.cells) & (True if column.present is None else column.present))[rows]
        numbers, prints = plain_numbers(column.cells)[rows], fingerprints(column.cells)[rows] | np.uint64(1)
        is_plain = has_value & ~np.isnan(numbers)
        plain, odd = numbers[is_plain], np.flatnonzero(has_value & ~is_plain)
        self.numbers += len(plain)
        self.is_whole &= bool((plain == np.floor(plain)).all())
        if len(self.examples) < _MOST_WORDS:
            self.examples.update(list(set(_spread(plain).tolist()))[:_MOST_WORDS])
        self.is_quoted |= column.is_text is not None and bool(column.is_text[rows][is_plain].any())
        while len(odd):  # a second time where missing values hid the few others
            some = _spread(odd)
            written = texts(column.cells, rows[some])
            absent = np.isin(prints[odd], prints[some][[is_missing(text) for text in written]])
            if not absent.any():
                if column.is_text is not None:  # a number that is broken, such as 2x without quotes
                    written = [
                        "0.0" if not is_text else text
                        for text, is_text in zip(written, column.is_text[rows[some]], strict=True)
                    ]
                self._count(Counter(written), len(odd) / len(some))
                break
            has_value[odd[absent]], odd = False, odd[~absent]
        self.pieces.append((first, prints * has_value * salt(self.name)))

    def _count(self, written: Counter[str], weight: float) -> None:
        for text, count in written.items():
            if looks_numeric(text):
                self.numbers, self.is_whole = self.numbers + count * weight, False
                self.examples.add(text) if len(self.examples) < _MOST_WORDS else None
            else:
                self.words[text.strip()[:100] if len(self.words) < _MOST_WORDS else "others"] += round(count * weight)

    def is_numeric(self, in_log: bool = False) -> bool:
        """Whether most of its cells, or of its different values, are numbers. `ERR` and `<1` are not counted."""
        words = {word: count for word, count in self.words.items() if not _FAILED_READING.fullmatch(word.lower())}
        if (in_log or self.numbers) and words and all(map(_SHORT_DURATION.fullmatch, words)):
            return True
        if hint_of(self.name) in ("id", "numbered") and sum(words.values()) > self.numbers / 4:
            return False
        return self.numbers > 0 and (self.numbers >= sum(words.values()) or len(self.examples) > 10 * len(words))

    def holds_statuses(self) -> bool:
        words = [word.lower() for word in self.words]
        return 2 * sum(bool(_STATUS.fullmatch(word) or _FAILED_READING.fullmatch(word)) for word in words) > len(words)

    def holds_numbered_names(self) -> bool:
        """Such as web1 and web2, or rack-a and rack-b."""
        stems = {found[1] if (found := _NUMBERED_NAME.fullmatch(word)) else None for word in self.words}
        return len(stems) == 1 and None not in stems

    def holds_sentences(self) -> bool:
        return 2 * sum(bool(_SENTENCE.search(word)) for word in self.words) > len(self.words)


def _spread(cells: np.ndarray) -> np.ndarray:
    """A sample of the cells. The stride is irrational, so that it cannot pick the same host of a cycle each time."""
    if len(cells) <= _READ_CELLS:
        return cells
    return cells[(np.arange(_READ_CELLS) * 0.6180339887 % 1 * len(cells)).astype(np.int64)]


class Profile:
    def __init__(self) -> None:
        self.fields: dict[str, Field] = {}
        self.dates: set[str] = set()  # fields that hold a second time
        self.size = 0
        self._rows: list[tuple[Floats, Fingerprints]] = []

    def add(self, columns: Sequence[Column], usable: Flags, times: Floats, given: Fingerprints) -> None:
        """`given` tells rows apart by the labels that are not in question."""
        rows = np.flatnonzero(usable)
        for column in columns:
            self.fields.setdefault(column.name, Field(column.name)).add(column, rows, self.size)
        self._rows.append((times[rows], given[rows]))
        self.size += len(rows)

    def filled(self) -> list[Field]:
        """The fields of the rows that are held, which have had a value."""
        return [each for each in self.fields.values() if each.pieces and (each.numbers or each.words)]

    def rows(self) -> tuple[Floats, Fingerprints]:
        return np.concatenate([times for times, _ in self._rows]), np.concatenate([given for _, given in self._rows])

    def prints(self, name: str) -> Fingerprints:
        prints = np.zeros(self.size, np.uint64)
        for first, piece in self.fields[name].pieces:
            prints[first : first + len(piece)] = piece
        return prints

    def shapes(self, metrics: Sequence[str]) -> Fingerprints:
        """Tells rows apart by the metrics that they hold."""
        shapes = np.zeros(self.size, np.uint64)
        for name in metrics:
            for first, piece in self.fields[name].pieces:
                shapes[first : first + len(piece)] += (piece != 0) * salt(name)
        return shapes

    def keep_last(self, count: int) -> None:
        """Forgets the fingerprints of earlier rows. The counts stay."""
        if (cut := self.size - count) > 0:
            times, given = self.rows()
            self._rows, self.size = [(times[cut:].copy(), given[cut:].copy())], count
            for each in self.fields.values():
                kept = ((first - cut, piece) for first, piece in each.pieces if first + len(piece) > cut)
                each.pieces = [(max(first, 0), piece[max(-first, 0) :].copy()) for first, piece in kept]
