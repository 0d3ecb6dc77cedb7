"""Works out, after files were renamed, copied or truncated, which content is where."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from streamod.sources.tail.cursor import TAIL_BYTES, Cursor
from streamod.sources.tail.survey import Found

_COPYING_SECONDS = 5.0


class Matching(NamedTuple):
    """Any file that is not here is a copy whose original has not been truncated yet, or gzip that cannot be read."""

    places: dict[Cursor, Found]  # where each cursor's content is
    short: set[Cursor]  # those whose place is a copy that lacks the last lines read
    new: list[Found]  # the files that hold new content


def match(cursors: Sequence[Cursor], files: Sequence[Found]) -> Matching:
    free = {file.identity: file for file in files if file.head or not file.size or not file.compressed}
    originals = {file.family: file for file in files if not file.rotated}
    here, places, short = set(free), dict[Cursor, Found](), set[Cursor]()
    families = defaultdict[str, list[Found]](list)
    for found in files:
        families[found.family].append(found)

    def rank(cursor: Cursor) -> tuple[bool, int, int, bool]:
        """An inode that is held open cannot have been reused. Else the most read go first: a header fits any file."""
        at_home = cursor.identity in here and cursor.is_in(free[cursor.identity])
        return at_home and cursor.is_open, len(cursor.head), cursor.offset, at_home

    def is_spare(file: Found) -> bool:
        """A copy holds nobody's place while its original has a cursor."""
        original = originals.get(file.family)
        return original is not None and original.identity not in free and _is_copy(file, original)

    def relatives(cursor: Cursor) -> list[Found]:
        return [
            file for file in families[cursor.family] if cursor.head and file.identity in free and not is_spare(file)
        ]

    # One whose file was moved out of sight reads on through its descriptor.
    ranked = sorted((each for each in cursors if each.identity in here or not each.is_on_disk), key=rank, reverse=True)
    for cursor in ranked:
        home = free.get(cursor.identity)  # which, unless it is held open, may be a new copy in the inode of an old file
        if home and cursor.is_in(home) and (cursor.is_open or home.size <= cursor.offset or not is_spare(home)):
            places[cursor] = free.pop(home.identity)
        elif file := next(filter(cursor.is_in, relatives(cursor)), None):
            places[cursor] = free.pop(file.identity)
    truncated = [cursor for cursor in ranked if cursor not in places and cursor.identity in here]
    for cursor in truncated:
        if file := next((file for file in reversed(relatives(cursor)) if _is_short_copy(file, cursor)), None):
            places[cursor] = free.pop(file.identity)
            if cursor.offset and not file.peek(cursor.offset - 1, 1):
                short.add(cursor)
    return Matching(places, short, [file for file in free.values() if not _is_copy(file, originals.get(file.family))])


def _is_short_copy(file: Found, cursor: Cursor) -> bool:
    """Lines that were written between the copy and the truncation were read, but are not in the copy."""
    if not (file.rotated and file.head and cursor.head.startswith(file.head)):
        return False
    return len(file.head) < len(cursor.head) or not file.peek(cursor.offset - 1, 1)


def _is_copy(file: Found, original: Found | None) -> bool:
    if not file.rotated or file.compressed or original is None or not original.head.startswith(file.head):
        return False
    end = max(file.size - TAIL_BYTES, 0), min(file.size, TAIL_BYTES)
    return time.time() - file.changed_at < _COPYING_SECONDS or file.peek(*end) == original.peek(*end)
