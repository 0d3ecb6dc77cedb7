"""Numbers as people and spreadsheets write them."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from streamod.core.arrays import Flags, Floats, Indices
from streamod.formats.table.cells import Cells, filled, plain_numbers, texts
from streamod.formats.table.learned import Learned
from streamod.formats.table.units import UNITS

_SPREADSHEET_ERRORS = ("#n/a", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!")
MISSING_WORDS = {"", "nil", "nan", "-nan", "null", "none", "n/a", "na", "<na>", "\\n", "-", "--", "undefined"}
MISSING_WORDS |= {"no data", *_SPREADSHEET_ERRORS}

_WITH_POINT = r"(?:[0-9]+|[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*[, '\u2019][0-9]{3})+)(?:\.[0-9]*)?|\.[0-9]+"
_WITH_COMMA = r"(?:[0-9]+|[1-9][0-9]{0,2}(?:[. '\u2019][0-9]{3})+)(?:,[0-9]+)?|,[0-9]+"
_SPELLING = (
    rf"^(?P<before>\(?[-+−\u2013]?(?:[$€£] ?-?)?)(?P<digits>{_WITH_POINT}|{_WITH_COMMA})(?P<exponent>[eE][-+]?[0-9]+)?"
    r"(?P<minus>-)?(?P<unit> ?[^0-9 ().,'-][^0-9()]*)?(?P<bracket>\))?$"
)
_ONE_SPELLING = re.compile(_SPELLING)
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_ADDRESS = re.compile(r"((25[0-5]|2[0-4]\d|1?\d?\d)(\.|$)){4}")
_LONGEST = 400  # characters of a number
_LATE_COMMA = (
    "a number shows that the decimal mark is a comma, so earlier ones such as 1,234 were misread as thousands;"
    " set 'decimal_mark' (--decimal-mark) to comma"
)
log = logging.getLogger(__name__)


def is_missing(text: str) -> bool:
    return text.strip().lower() in MISSING_WORDS


def means_missing(cells: Cells, rows: Indices | None = None) -> Flags:
    """Which cells, of all or of these rows, are empty or hold a word for that."""
    rows = np.arange(len(cells)) if rows is None else rows
    missing = ~filled(cells)[rows]
    if not missing.all():
        written = texts(cells, rows[~missing])
        words = set(filter(is_missing, set(written)))
        missing[~missing] = np.fromiter(map(words.__contains__, written), bool, len(written))
    return missing


def looks_numeric(text: str) -> bool:
    """Whether this cell suggests that its field is a metric.

    >>> [looks_numeric(text) for text in ("1.234,5", "12 ms", "5s", "10.100.200.250")]
    [True, True, False, False]
    """
    text = unicodedata.normalize("NFKC", text).strip()
    found = len(text) <= _LONGEST and _ONE_SPELLING.match(text)
    if not found or _ADDRESS.fullmatch(text):
        return bool(_INFINITY.fullmatch(text))
    unit = found["unit"] or ""
    return unit.replace(" ", "") in UNITS and not (len(unit) == 1 and unit.isalpha() and found["digits"].isdigit())


class _Readings(NamedTuple):
    """Each cell as it reads with either decimal mark, or NaN."""

    point: Floats
    comma: Floats

    @classmethod
    def of(cls, written: list[str]) -> "_Readings":
        text = pl.col("text").str.normalize("NFKC").str.strip_chars()
        parts = pl.DataFrame({"text": written}, {"text": pl.String}).select(text.str.extract_groups(_SPELLING))
        before, digits = pl.col("before"), pl.col("digits")
        unit = pl.col("unit").fill_null("").str.replace_all(" ", "", literal=True)
        scale = unit.replace_strict(UNITS, default=None, return_dtype=pl.Float64)
        sign = pl.when(before.str.contains("[-−\u2013(]") | pl.col("minus").is_not_null()).then(-1.0).otherwise(1.0)
        balanced = before.str.starts_with("(") == pl.col("bracket").is_not_null()

        def reading(pattern: str, mark: str) -> pl.Expr:
            plain = digits.str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".", literal=True)
            number = (plain + pl.col("exponent").fill_null("")).cast(pl.Float64, strict=False) * sign
            scaled = pl.when(scale < 1).then(number / (1 / scale).round()).otherwise(number * scale)
            return pl.when(digits.str.contains(f"^(?:{pattern})$") & balanced).then(scaled)

        both = parts.unnest("text").select(point=reading(_WITH_POINT, "."), comma=reading(_WITH_COMMA, ","))
        return cls(plain_numbers(both["point"]), plain_numbers(both["comma"]))

    @property
    def ambiguous(self) -> Flags:
        return (self.point < self.comma) | (self.point > self.comma)

    @property
    def decisive(self) -> Flags:
        return np.isnan(self.point) ^ np.isnan(self.comma)

    def numbers(self, mark: str | None, presume_point: bool, presume_thousands: bool = False) -> Floats:
        """A cell that reads only one way needs no mark."""
        if mark is None:
            presumed = presume_thousands | (presume_point & (np.abs(self.point) < np.abs(self.comma)))
            return np.where(self.ambiguous & ~presumed, np.nan, np.where(np.isnan(self.point), self.comma, self.point))
        first, second = (self.point, self.comma) if mark == "point" else (self.comma, self.point)
        return np.where(np.isnan(first), second, first)


def read_numbers(cells: Cells, decimal_comma: bool = False) -> Floats:
    """NaN where a cell is not a number in any spelling. For cells that stand alone, with no table to learn from."""
    numbers = plain_numbers(cells)
    if cells.dtype == pl.String and np.isnan(numbers).any() and (odd := _odd_rows(cells, numbers, True)).size:
        numbers[odd] = _Readings.of(texts(cells, odd)).numbers("comma" if decimal_comma else None, True)
    return numbers


def _odd_rows(cells: Cells, numbers: Floats, usable: Flags | bool) -> Indices:
    rows = np.flatnonzero(np.isnan(numbers) & usable)
    return rows[~means_missing(cells, rows)] if len(rows) else rows


class NumberReader:
    """Reads the columns of a table, whose first decisive number shows the decimal mark of all."""

    def __init__(self, learned: Learned, presume_point: bool, presume_thousands: bool) -> None:
        """Until the table shows a decimal comma, 1.234 may be presumed a fraction, and 1,234 thousands."""
        self._presume_thousands = presume_thousands
        self._has_presumed = False
        self._learned = learned
        self._presume_point = presume_point

    def read(self, columns: Sequence[Cells], usable: Flags) -> tuple[list[Floats], dict[int, Flags]]:
        """Each column's numbers, NaN where there is none; and by column, the cells that could be read two ways."""
        mark = self._learned.decimal_mark
        plain_mark = self._learned.mark if mark or self._presume_point else ""
        numbers = [plain_numbers(cells, plain_mark) for cells in columns]
        odd = {index: _odd_rows(columns[index], each, usable) for index, each in enumerate(numbers)}
        odd = {index: rows for index, rows in odd.items() if len(rows)}
        readings = _Readings.of([text for i, rows in odd.items() for text in texts(columns[i], rows)]) if odd else None
        if mark is None:
            if readings and (readings.ambiguous | readings.decisive).any():
                if self._learn_mark(columns, np.flatnonzero(usable)):
                    return self.read(columns, usable)
            elif self._presume_point and any((usable & (each > np.floor(each))).any() for each in numbers):
                self._learned.decimal_mark = "point"
        ambiguities = {}
        if readings:
            found, first = readings.numbers(mark, self._presume_point, self._presume_thousands), 0
            self._has_presumed |= mark is None and bool((readings.ambiguous & ~np.isnan(found)).any())
            ambiguous = np.isnan(found) & readings.ambiguous
            for index, rows in odd.items():
                mine, first = slice(first, first + len(rows)), first + len(rows)
                numbers[index][rows] = found[mine]
                if ambiguous[mine].any():
                    ambiguities[index] = np.zeros(len(usable), bool)
                    ambiguities[index][rows] = ambiguous[mine]
        return numbers, ambiguities

    def _learn_mark(self, columns: Sequence[Cells], rows: Indices) -> bool:
        for some in (rows[:100], rows[100:]):  # the first few nearly always tell
            by_row = zip(*(texts(cells, some) for cells in columns), strict=True)
            readings = _Readings.of([text for row in by_row for text in row])
            if readings.decisive.any():
                self._learned.decimal_mark = "comma" if np.isnan(readings.point[readings.decisive][0]) else "point"
                if self._has_presumed and self._learned.decimal_mark == "comma":
                    log.warning(_LATE_COMMA)
                return True
        return False
