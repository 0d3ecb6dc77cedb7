"""Works out, after files were renamed, copied or truncated, which content is where."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from streamod.sources.tail.cursor import TAIL_BYTES, Cursor
from streamod.sources.tail.discovery import FileInfo

_COPYING_SECONDS = 5.0


class Matching(NamedTuple):
    """A file that it leaves out is a copy whose original is not truncated yet, or gzip that cannot be read."""

    places: dict[Cursor, FileInfo]  # where each cursor's content is
    short: set[Cursor]  # those whose place is a copy that lacks the last lines read
    new: list[FileInfo]  # the files that hold new content


def match(cursors: Sequence[Cursor], files: Sequence[FileInfo]) -> Matching:
    free = {file.identity: file for file in files if file.head or not file.size or not file.compressed}
    originals = {file.family: file for file in files if not file.rotated}
    listed, places, short = set(free), dict[Cursor, FileInfo](), set[Cursor]()
    families = defaultdict[str, list[FileInfo]](list)
    for found in files:
        families[found.family].append(found)

    def rank(cursor: Cursor) -> tuple[bool, int, int, bool]:
        """Open files match first, as their inodes cannot be reused. Then the most read: a header fits any file."""
        same_inode = cursor.identity in listed and cursor.is_in(free[cursor.identity])
        return same_inode and cursor.is_open, len(cursor.head), cursor.offset, same_inode

    def is_redundant_copy(file: FileInfo) -> bool:
        """No cursor moves to a copy while the original still has a cursor."""
        original = originals.get(file.family)
        return original is not None and original.identity not in free and _is_copy(file, original)

    def candidates(cursor: Cursor) -> list[FileInfo]:
        return [
            file
            for file in families[cursor.family]
            if cursor.head and file.identity in free and not is_redundant_copy(file)
        ]

    # A cursor whose file was moved to another folder is left out, and reads on through its descriptor.
    ranked = sorted(
        (each for each in cursors if each.identity in listed or not each.is_on_disk), key=rank, reverse=True
    )
    for cursor in ranked:
        own = free.get(cursor.identity)  # unless it is held open, this may be a new copy that reuses the inode
        if own and cursor.is_in(own) and (cursor.is_open or own.size <= cursor.offset or not is_redundant_copy(own)):
            places[cursor] = free.pop(own.identity)
        elif file := next(filter(cursor.is_in, candidates(cursor)), None):
            places[cursor] = free.pop(file.identity)
    truncated = [cursor for cursor in ranked if cursor not in places and cursor.identity in listed]
    for cursor in truncated:
        if file := next((file for file in reversed(candidates(cursor)) if _is_short_copy(file, cursor)), None):
            places[cursor] = free.pop(file.identity)
            if cursor.offset and not file.peek(cursor.offset - 1, 1):
                short.add(cursor)
    return Matching(places, short, [file for file in free.values() if not _is_copy(file, originals.get(file.family))])


def _is_short_copy(file: FileInfo, cursor: Cursor) -> bool:
    """Lines that were written between the copy and the truncation were read, but are not in the copy."""
    if not (file.rotated and file.head and cursor.head.startswith(file.head)):
        return False
    return len(file.head) < len(cursor.head) or not file.peek(cursor.offset - 1, 1)


def _is_copy(file: FileInfo, original: FileInfo | None) -> bool:
    if not file.rotated or file.compressed or original is None or not original.head.startswith(file.head):
        return False
    end = max(file.size - TAIL_BYTES, 0), min(file.size, TAIL_BYTES)
    return time.time() - file.changed_at < _COPYING_SECONDS or file.peek(*end) == original.peek(*end)
