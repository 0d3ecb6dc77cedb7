"""What a field's name suggests. This decides where the cells cannot, as between a new host and a new status."""

import re
from functools import lru_cache
from typing import Literal

Hint = Literal["id", "numbered", "entity", "reference", "code", "status", "note", "event", "calendar", ""]

# Things that go by a number, which is never a quantity.
_NUMBERED = (
    "host|node|instance|pod|container|cluster|rack|site|store|shop|branch|station|machine|device|core|shard|partition"
    "|replica|tenant|worker|building|room|plant|turbine|vehicle|region|zone|sku|dept|department|warehouse|vm"
)
_ENTITY = (
    f"{_NUMBERED}|hostname|server|sensor|meter|unit|service|app|application|dc|datacenter|location|city|country|product"
    "|interface|iface|dev|disk|mount|volume|queue|topic|job|env|environment|namespace|endpoint|route|method|line"
    "|symbol|ticker|team|series|kpi|cpu|gpu|db|database|channel|source|target|ip|asset|probe|gateway|router|switch"
    "|pump|motor|fan|compressor|boiler|tank|inverter|printer|robot|truck"
)
_EVENT = "request|req|trace|span|order|transaction|tx|txn|event|message|msg|session|correlation|row|record|invoice"
_HINTS: dict[Hint, str] = {
    "id": rf"host|(.*_)?({_ENTITY})_?(id|no|nr|number)",
    "event": rf"(.*_)?(uuid|guid|({_EVENT})_?(id|no|nr|number))",
    "note": r"(.*_)?(notes?|comments?|remarks?|annotations?|description|details?|message|msg|text|memo|notiz"
    r"|kommentar|bemerkung(en)?)",
    "numbered": _NUMBERED,
    "entity": rf"(.*_)?({_ENTITY})(_?(name|code|key|index))?",
    "reference": r"(.*_)?id",
    "code": r"code|(.*_)?(version|le|quantile|zip|postcode|port)",
    "status": r"(.*_)?(status|state|health|level|severity|result|outcome|error|reason|flag|alarm|alert|event|quality"
    r"|condition|zustand|code)",
    "calendar": r"(day_?of_?)?week(day|end)?|(day|month)(_?name)?|dow|(is_)?holiday|quarter|season|weather|wochentag",
}
_TIME_UNIT = r"(_?(on|utc|s|ms|us|ns|secs?|seconds|millis))*"
_SURE_TIME = re.compile(
    r"((.*_)?(timestamp|ts|date|datetime|epoch|unix|unixtime|at|datum)|created|updated|when"
    rf"|(event|log|sample|created?|creation|updated?)_?time){_TIME_UNIT}"
)
_POSSIBLE_TIME = re.compile(
    r"(.*_)?(time|created|updated|recorded|observed|measured|collected|received|logged|clock|start|end|stamp|dt|t|zeit)"
    + _TIME_UNIT
)
_QUANTITY = re.compile(r"(.*_)?(bytes|bits|packets|total|count|cpu|gc|response|wait|idle|busy|run|up|io)_.*")
_PERIOD = re.compile(r"(.*_)?(date|day|month|period|tag|monat|datum|yearmonth|ym|y+m+d*)(_?(id|key))?")
_STATE = re.compile(r"(.*_)?(phase|mode|stage|check|version|release|build|revision|firmware|commit)")
_ELAPSED = re.compile(r"t|secs?|seconds|(t|time|elapsed)(_time)?_(s|secs?|seconds)|elapsed")
_LATER_TIME = re.compile(r"updat|modif|resolv|clos|finish|end|expir|receiv|ingest|last|due")


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


@lru_cache(4096)
def hint_of(name: str) -> Hint:
    """
    >>> [hint_of(name) for name in ("hostId", "Store", "cpu", "user_id", "order_id", "HTTP status", "paid")]
    ['id', 'numbered', 'entity', 'reference', 'event', 'status', '']
    """
    words = _words(name[-100:])
    return next((hint for hint, pattern in _HINTS.items() if re.fullmatch(pattern, words)), "")


def time_hint(name: str) -> Literal["sure", "possible", ""]:
    """Whether large numbers under this name are Unix times.

    >>> [time_hint(name) for name in ("created_at", "received", "bytes_received", "cpu_time")]
    ['sure', 'possible', '', '']
    """
    words = _words(name[-100:])
    if _SURE_TIME.fullmatch(words):
        return "sure"
    return "possible" if _POSSIBLE_TIME.fullmatch(words) and not _QUANTITY.fullmatch(words) else ""


def names_state(name: str) -> bool:
    """Such as `mode`: a label if its values have rows side by side, but a status if one follows another."""
    return bool(_STATE.fullmatch(_words(name[-100:])))


def names_period(name: str) -> bool:
    """Whether a number such as 202603 or 20260314 under this name is a month or a day."""
    return bool(_PERIOD.fullmatch(_words(name[-100:])))


def names_elapsed(name: str) -> bool:
    """Whether the field may count seconds from the start of a recording."""
    return bool(_ELAPSED.fullmatch(_words(name[-100:])))


def names_later_time(name: str) -> bool:
    """Such as `updated_at`, which is a row's time only if it has no other."""
    return bool(_LATER_TIME.search(name.lower()))
