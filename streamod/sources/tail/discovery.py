"""Lists the files that a pattern names, together with the rotated files beside them.

A family is a file and its rotations, such as app.log, app.log.1 and app.log.2.gz. It is named by the file's path.
"""

import gzip
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from io import BufferedIOBase
from pathlib import Path

from streamod.core.errors import cause_of
from streamod.sources.file_bytes import GZIP_ERRORS
from streamod.sources.paths import find_files

HEAD_BYTES = 4096
READ_ERRORS = (OSError, *GZIP_ERRORS)
Identity = tuple[int, int]  # device and inode

_CURRENT = 2, 0, ""  # the age of a file that is not rotated
_SUFFIX = r"[-._](?:\d{1,3}|\d{4}-?\d\d-?\d\d[-\d._T]*|old)"
# app.log.1, app.log-20260301, app.1.log and app-2026-03-01.log, but not web-1.log, which is another host's.
_ROTATED = re.compile(rf"(.+?)(?:({_SUFFIX})|(\.\d{{1,3}}|[-._]\d{{4}}-?\d\d-?\d\d[-\d._T]*)(\.[a-zA-Z]\w*))?(?:\.gz)?")


class FileInfo:
    """A file as it was at one poll."""

    def __init__(self, path: Path, status: os.stat_result, named: bool, original: bool, link: Path | None) -> None:
        """An `original` is not rotated, whatever its name. A rotation of a `link`'s target joins the link's family."""
        self.path = path
        self.named = named  # by the pattern itself
        self.identity: Identity = status.st_dev, status.st_ino
        self.size = status.st_size
        self.changed_at = status.st_mtime
        self.compressed = path.suffix == ".gz"
        name, self.age = (path.name, _CURRENT) if original else _family(path.name)
        self.family = str(link) if link else str(path).removesuffix(path.name) + name
        self.rotated = name != path.name

    @cached_property
    def head(self) -> bytes:
        return self.peek(0, HEAD_BYTES)

    @cached_property
    def unreadable(self) -> bool:
        """Whether it is there but cannot be opened, so that nothing can be said of its content."""
        if self.head or not self.size:
            return False
        try:
            self.path.open("rb").close()
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return False

    def peek(self, offset: int, size: int) -> bytes:
        with suppress(*READ_ERRORS), self._open() as file:
            file.seek(offset)
            return file.read(size)
        return b""

    def blocks(self, start: int, end: int, size: int) -> Iterator[bytes]:
        """The content from `start` to `end`, as far as it can be read."""
        with suppress(*READ_ERRORS), self._open() as file:
            file.seek(start)
            while data := file.read(min(size, end - file.tell())):
                yield data

    def _open(self) -> BufferedIOBase:
        return gzip.open(self.path) if self.compressed else self.path.open("rb")


def discover(patterns: Sequence[Path], known: Iterable[str] = ()) -> list[FileInfo]:
    """Oldest first within each family. `known` families are listed even if no pattern names their files."""
    named = set[Path]()
    for pattern in patterns:
        with suppress(OSError):
            named.update(find_files(pattern))
    # To name 10.0.0.1.log is not to ask for 10.0.0.2.log, though both look like rotations of 10.0.0.log.
    asked = named.union(patterns)
    originals = {path for path in patterns if path.suffix != ".gz" and _family_path(path) not in asked}
    families = defaultdict[Path, set[str]](set)
    for path in asked:
        families[path.parent].add(path.name if path in originals else _family(path.name)[0])
    for path in map(Path, known):
        families[path.parent].add(path.name)
    paths = named | {path for folder, names in families.items() for path in _rotated(folder, names)}
    links = {path: link for link in named for path in _rotations_of_target(link) if path not in paths}
    paths.update(links)
    found = []
    for path in paths:
        if path.suffix == ".gz" and path.with_suffix("") in paths:
            continue  # still being compressed
        with suppress(OSError):
            if stat.S_ISREG((status := path.stat()).st_mode):
                found.append(FileInfo(path, status, path in named, path in originals, links.get(path)))
    found.sort(key=lambda file: (file.family, file.age))
    return list({file.identity: file for file in found}.values())  # a link and its target count as one file


def inaccessible_folders(folders: Iterable[Path]) -> dict[Path, str]:
    """The folders that exist but cannot be listed, each with the cause."""
    inaccessible = {}
    for folder in folders:
        try:
            os.scandir(f"{folder}/.").close()  # the dot needs the right to enter it too
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            inaccessible[folder] = cause_of(error)
    return inaccessible


def _family_path(path: Path) -> Path:
    return path.parent / _family(path.name)[0]


def _rotations_of_target(link: Path) -> Iterator[Path]:
    if os.path.islink(link):  # noqa: PTH114  (this raises nothing)
        target = Path(os.path.realpath(link))
        yield from (path for path in _rotated(target.parent, {target.name}) if path != target)


def _rotated(folder: Path, names: set[str]) -> Iterator[Path]:
    with suppress(OSError):
        yield from (folder / name for name in os.listdir(folder) if _family(name)[0] in names)  # noqa: PTH208


@lru_cache(1 << 16)
def _family(name: str) -> tuple[str, tuple[int, int, str]]:
    """The name before rotation, and a key that sorts older files first.

    >>> sorted(["a.log", "a.log.1", "a.log.10.gz", "a.log.2.gz"], key=_family)
    ['a.log.10.gz', 'a.log.2.gz', 'a.log.1', 'a.log']
    """
    parts = _ROTATED.fullmatch(name)
    if not parts or not (suffix := (parts[2] or parts[3] or "")[1:]):
        return name.removesuffix(".gz"), _CURRENT
    if parts[2] and parts[2][0] != "." and len(suffix) <= 3 and "." not in parts[1]:
        return name.removesuffix(".gz"), _CURRENT  # web-1 is not a rotation of web
    age = (1, -int(suffix), "") if suffix.isdecimal() and len(suffix) <= 3 else (0, 0, suffix)
    return parts[1] + (parts[4] or ""), age
