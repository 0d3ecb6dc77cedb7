"""Dates and times of day as people and spreadsheets write them."""

import re
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from streamod.core.arrays import Flags, Floats
from streamod.formats.table.learned import Learned

UNIX_TIME = re.compile(r"\d{9,19}([.,]\d+)?")
DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/])\d\d?\3(\d\d){1,2}|\d\d?\.\d\d?\.(\d{4}|\d\d(?= \d))"
    r"|\d\d?\.?[- ][^\W\d]{3,9}\.?[- ]\d{4}|[^\W\d]{3,9} \d\d?, \d{4})([T ,].*)?|\d{4}-(0[1-9]|1[0-2])"
)
_ENGLISH = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTHS = {name: number for number, name in enumerate(_ENGLISH, 1)} | {
    "mär": 3,
    "mrz": 3,
    "mai": 5,
    "okt": 10,
    "dez": 12,
}
_NO_YEAR = 9996
_REWRITES = {
    r"^(\d{4})(\d\d)(\d\d)[t _-]?(\d\d):?(\d\d):?(\d\d)?": "$1-$2-$3 $4:$5:$6",  # 20260301T101500
    r"^(\d{4})(\d\d)(\d\d)$": "$1-$2-$3",
    r"^(\d{4})(\d\d)$": "$1-$2-01",
    r"^(\d{4})(?:[-/]|-?m)(\d\d?)$": "$1-$2-01",
    r"^(\d\d?|[a-zä]{3,9})[-/ ](\d{4})$": "$2-$1-01",  # 03/2026 and Mar 2026
    **{rf"^(?:(\d{{4}})[- ]?q{n}|q{n}[- ](\d{{4}}))$": f"$1$2-{3 * n - 2}-01" for n in range(1, 5)},
    r"^(\w+ \w+) +(\d+) ([\d:.]+(?: [ap]m)?(?: [a-z]+)?) (\d{4})$": "$1 $2 $4 $3",  # as `date` prints it
    r"^([a-z]{3}) +(\d\d?) (\d\d:\d\d)": f"$1 $2 {_NO_YEAR} $3",  # as syslog writes it
}
_SPELLING = (
    r"^(?:[a-z]{2,10}\.?,? )??(?<a>\d{1,4}|[a-zä]{3,9})(?:st|nd|rd|th)?(?<mark>[-/. ]) ?"
    r"(?<b>\d{1,2}|[a-zä]{3,9})(?:st|nd|rd|th)?[-/., ] ?(?<c>\d{1,4})"
    r"(?:(?:[t:_]|,? +(?:@ |at |- )?)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?)?)?"
    r" ?(?<half>[ap]\.?m\b\.?)?(?: uhr)?)?"
    r" ?(?:(?:utc|gmt)?(?<sign>[-+])(?<zone_hours>\d\d?):?(?<zone_minutes>\d\d)?)?"
    r" ?(?:[\[(]?(?<zone>[a-z][a-z_/ -]*)[\])]?)?$"
)
_NEAR_MIDNIGHT = 6 * 3600


class Dates(NamedTuple):
    wall: Floats  # as if in UTC, or NaN
    zones: pl.Series  # "utc" where an offset was applied, else the name after the time, or ""
    ambiguous: Flags  # the day or the month could be first


def is_time(cell: str) -> bool:
    return bool(DATE.fullmatch(cell) or UNIX_TIME.fullmatch(cell))


def read_dates(written: list[str], learned: Learned) -> Dates:
    parts = _parts(written)
    a, b, c, clock, offset = (parts[name].to_numpy() for name in ("a", "b", "c", "clock", "offset"))
    year_first, day_first, unclear = (parts[name].to_numpy() for name in ("year_first", "day_first", "unclear"))
    year = np.where(year_first, a, np.where(c < 100, c + np.where(c < 69, 2000, 1900), c))
    soon = date.today() + timedelta(days=2)  # a date without a year is the last one before this
    year = np.where(year == _NO_YEAR, soon.year - (a * 100 + b > soon.month * 100 + soon.day), year)
    by_day = _midnight(year, b, np.where(year_first, c, a)) + clock - offset
    by_month = _midnight(year, a, b) + clock - offset
    if learned.date_order is None and unclear.any():
        _learn_order(by_day[unclear], by_month[unclear], learned)
    ambiguous = unclear & (np.abs(by_day - by_month) > 0) & (learned.date_order is None)
    wall = np.where(year_first | day_first | (unclear & (learned.date_order == "day_first")), by_day, by_month)
    return Dates(np.where(ambiguous, np.nan, wall), parts["zone"], ambiguous)


def _learn_order(by_day: Floats, by_month: Floats, learned: Learned) -> None:
    """A number above 12 shows the order. So does a step over midnight, which the other order makes a month long."""
    days, months = np.isnan(by_month) & ~np.isnan(by_day), np.isnan(by_day) & ~np.isnan(by_month)
    if not (days | months).any():
        day_steps, month_steps = (np.abs(np.diff(times)) for times in (by_day, by_month))
        days = (day_steps <= _NEAR_MIDNIGHT) & (month_steps > 86400)
        months = (month_steps <= _NEAR_MIDNIGHT) & (day_steps > 86400)
    if (days | months).any():
        learned.date_order = "day_first" if days[days | months][0] else "month_first"


def _parts(written: list[str]) -> pl.DataFrame:
    text = pl.col("text").str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    for pattern, replacement in _REWRITES.items():
        text = text.str.replace(pattern, replacement)
    groups = pl.DataFrame({"text": written}, {"text": pl.String}).select(text.str.extract_groups(_SPELLING))

    def number(name: str) -> pl.Expr:
        return pl.col(name).fill_null("0").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)

    def number_or_month(name: str) -> pl.Expr:
        month = pl.col(name).str.head(3).replace_strict(_MONTHS, default=None, return_dtype=pl.Float64)
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(month)

    def holds(name: str, pattern: str) -> pl.Expr:
        return pl.col(name).str.contains(pattern).fill_null(False)

    hour, minute, second = number("hour"), number("minute"), number("second")
    hours = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * holds("half", "p"))
    year_first, named_first = holds("a", r"^\d{4}$"), holds("a", r"^\D")
    day_first = ~named_first & (holds("b", r"^\D") | holds("mark", r"\."))
    return groups.unnest("text").select(
        *map(number_or_month, "abc"),
        year_first=year_first,
        day_first=day_first,
        unclear=~(year_first | named_first | day_first) & pl.col("a").is_not_null(),
        clock=pl.when((hour <= 24) & (minute < 60) & (second < 61)).then(hours * 3600 + minute * 60 + second),
        offset=(number("zone_hours") * 3600 + number("zone_minutes") * 60) * (1 - 2 * holds("sign", "-").cast(pl.Int8)),
        zone=pl.when(pl.col("sign").is_null()).then(pl.col("zone").fill_null("")).otherwise(pl.lit("utc")),
    )


def _midnight(year: Floats, month: Floats, day: Floats) -> Floats:
    """NaN where the calendar has no such day."""
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (year > 0)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    first, following = (each.astype("M8[M]").astype("M8[D]").astype(np.int64) for each in (months, months + 1))
    return np.where(valid & (day <= following - first), (first + day - 1) * 86400, np.nan)
