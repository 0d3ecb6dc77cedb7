"""JSON that is not one record on each line: a list, an envelope around a list, or indented objects."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic_core import from_json

from streamod.formats.jsonl.documents_kernel import STATE, split_records
from streamod.formats.table.columns import TIME_FIELDS
from streamod.formats.table.dates import is_time

HEAD_BYTES = 1 << 16  # of the first document, which shows where the records are
_START = re.compile(rb'\s*(\[\s*(\{|\]|\Z)|\{\s*("|\Z)|\Z)')
_MOST_ENVELOPE_DEPTH = 4


class RecordSplitter:
    """Turns the documents of one stream into JSON lines."""

    def __init__(self, path: list[str], one_line: bool) -> None:
        self._key = np.frombuffer("".join(path[-1:]).encode(), np.uint8)
        self._key_depth, self._one_line = len(path), one_line
        self.reset()

    def reset(self) -> None:
        """Expects a new document."""
        self._state = np.zeros(1, STATE)
        self._state["record_depth"] = self._state["list_depth"] = -1

    @property
    def is_open(self) -> bool:
        return bool(self._state["depth"][0])

    def lines(self, data: bytes) -> bytes:
        text, out = np.frombuffer(data, np.uint8), np.empty(2 * len(data), np.uint8)
        return out[: split_records(text, self._state, self._key, self._key_depth, self._one_line, out)].tobytes()

    def take_skipped(self) -> int:
        """How many other lists of objects, or envelopes of another shape, it has passed since the last call."""
        skipped, self._state["skipped"] = int(self._state["skipped"][0]), 0
        return skipped


def splitter_for(
    head: bytes, last: bool, saved: bool, time_field: str | None
) -> RecordSplitter | Literal["wait"] | None:
    """What a stream that begins with these bytes needs, which is None if its lines can be read as they are."""
    if not _START.match(head):
        return None
    is_full = len(head) >= HEAD_BYTES
    head = head[:HEAD_BYTES] if last or is_full else head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
    text = head.decode(errors="backslashreplace").strip()
    try:
        document, end = json.JSONDecoder().raw_decode(text)
        one_line, is_alone = "\n" not in text[:end], end == len(text)
    except json.JSONDecodeError as error:
        one_line, is_alone, document = False, True, []
        if not re.match(r"\[\s*\{", text):  # a list needs no more, and a broken record in it costs only itself
            if not (last or is_full) and error.pos >= len(text):
                return "wait"
            if not (document := _unfinished(text) if last or is_full else None):
                return None
    except (ValueError, RecursionError):
        return None
    if isinstance(document, list):
        return RecordSplitter([], one_line) if text.startswith("[") else None
    path = _path_to_records(document, saved and is_alone, {*TIME_FIELDS, (time_field or "time").lower()})
    return RecordSplitter(path, one_line) if path or (not one_line and "\n" in text) else None


def _unfinished(text: str) -> Any:
    try:
        return from_json(text, allow_partial=True)
    except ValueError:
        return None


def _path_to_records(document: dict[str, Any], is_only: bool, time_fields: set[str]) -> list[str]:
    """The keys that lead to the records, or none if the object is itself a record that happens to hold a list.

    What stands beside the list may tell one sender from another, so it is left out only from a file's only document.
    """
    members = list(_members(document, []))
    lists = [(path, each) for path, each in members if isinstance(each, list) and each and isinstance(each[0], dict)]
    if len(members) == 1 and isinstance(members[0][1], list) and (lists or not members[0][1]):
        return members[0][0]
    if (["data", "resultType"], "matrix") in members:
        return ["data", "result"]
    if not is_only or any(path[-1].lower() in time_fields for path, _ in members):
        return []
    for path, records in lists:
        if any(keys[-1].lower() in time_fields or is_time(str(value)) for keys, value in _members(records[0], [])):
            return path
    return []


def _members(value: dict[str, Any], path: list[str]) -> Iterator[tuple[list[str], Any]]:
    for key, member in value.items():
        if isinstance(member, dict) and len(path) < _MOST_ENVELOPE_DEPTH:
            yield from _members(member, [*path, key])
        else:
            yield [*path, key], member
