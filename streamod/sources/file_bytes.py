"""The text of a file or named pipe, as UTF-8, whether or not it is gzipped."""

import codecs
import gzip
import io
import os
import select
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from threading import Event
from typing import Any

from streamod.core.errors import InputError
from streamod.core.text import printable
from streamod.formats.base import count_lines
from streamod.formats.encoding import KEEP_BYTES, guess_encoding
from streamod.formats.reader import GZIP_MAGIC, Stream
from streamod.sources.base import POLL_SECONDS
from streamod.sources.text import BLOCK_BYTES

GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)
MOST_UNBROKEN_BYTES = 1 << 30  # of gzip data that has no line ends, which unpacks in seconds
_PARQUET_MAGIC = b"PAR1\x15"
_ZIP_MAGIC = b"PK\x03\x04"
_SURVEYED_BYTES = 1 << 16
_BLOCK_LINES = 300_000  # decoding takes memory by the line, however short
_OTHER_KINDS = {
    _ZIP_MAGIC: "a workbook or a zip archive, which cannot be read from a pipe or through gzip",
    b"\xd0\xcf\x11\xe0": "an old or encrypted workbook; save it as .xlsx without a password, or as CSV",
    b"\x28\xb5\x2f\xfd": "packed with zstd; read it through `zstdcat`",
    b"\xfd7zXZ": "packed with xz; read it through `xzcat`",
    b"BZh91AY": "packed with bzip2; read it through `bzcat`",
    _PARQUET_MAGIC: "Parquet, which cannot be read from a pipe or through gzip",
}


class StoppedError(Exception):
    """The run was told to stop while a file was being read."""


def starts_as_parquet(path: Path) -> bool:
    return _starts_with(path, _PARQUET_MAGIC)


def file_streams(
    path: Path, format: str | None, encoding: str | None, stopping: Event, on_read: Callable[[int], None]
) -> Iterator[tuple[Stream, Iterator[bytes]]]:
    """The file's text, or that of each table in a workbook."""
    if not _starts_with(path, _ZIP_MAGIC):
        yield Stream(str(path), format, saved=True), utf8_blocks(path, stopping, on_read, encoding)
        return
    from streamod.sources.workbook import read_tables  # slow to import

    for name, text, labels in read_tables(path):
        # Line 0 names the separator, so that the others have the numbers of their rows.
        yield Stream(f"{path} sheet {printable(name)}", "csv", saved=True, labels=labels, line=0), _pieces(text)
    on_read(path.stat().st_size)


def utf8_blocks(
    path: Path, stopping: Event, on_read: Callable[[int], None] = lambda _: None, encoding: str | None = None
) -> Iterator[bytes]:
    """Of a workbook, the first sheet. `on_read` is told how many more of the file's own bytes have been read."""
    if _starts_with(path, _ZIP_MAGIC):
        from streamod.sources.workbook import as_text, read_sheets

        yield from (as_text(cells).encode() for cells in islice(read_sheets(path).values(), 1))
        return
    with io.BufferedReader(_Stoppable(path, stopping, on_read)) as file:
        blocks = unpacked_blocks(gzip.GzipFile(fileobj=file)) if file.peek(2).startswith(GZIP_MAGIC) else _blocks(file)
        first = next(blocks, b"")
        for magic, advice in _OTHER_KINDS.items():
            if first.startswith(magic):
                raise InputError(f"{path} is {advice}")
        encoding = encoding or guess_encoding(first[:_SURVEYED_BYTES])
        try:
            for text in _as_utf8(chain([first], blocks), encoding):
                yield from _pieces(text)
        except UnicodeError as error:  # such as UTF-16 that does not say its byte order
            raise InputError(f"{path} is not {encoding}: {error}") from None


def _as_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    if encoding == "utf-8":  # a byte that does not fit is escaped when its line is decoded
        return blocks
    return (text.encode(errors=KEEP_BYTES) for text in codecs.iterdecode(blocks, encoding, KEEP_BYTES))


def _starts_with(path: Path, magic: bytes) -> bool:
    if not path.is_file():  # a pipe would lose the bytes
        return False
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _pieces(text: bytes) -> Iterator[bytes]:
    size = min(len(text) // (count_lines(text) // _BLOCK_LINES + 1) + 1, 2 * BLOCK_BYTES)
    return (text[start : start + size] for start in range(0, len(text), size))


def unpacked_blocks(file: gzip.GzipFile) -> Iterator[bytes]:
    """A line that is too long costs only itself, but a small file could hold one that takes hours to pass over."""
    unbroken = 0
    for block in _blocks(file):
        if len(block) == BLOCK_BYTES and b"\n" not in block and b"\r" not in block:
            unbroken += len(block)
        if unbroken > MOST_UNBROKEN_BYTES:
            raise gzip.BadGzipFile(
                f"unpacks to over {MOST_UNBROKEN_BYTES:,} bytes without line ends, as a decompression bomb does, "
                "so the rest is not read; to read it all the same, use `zcat`"
            )
        yield block


def _blocks(file: io.BufferedIOBase) -> Iterator[bytes]:
    pieces, size = [], 0
    try:
        while piece := file.read1(BLOCK_BYTES - size):
            pieces.append(piece)
            if (size := size + len(piece)) == BLOCK_BYTES:
                yield b"".join(pieces)
                pieces, size = [], 0
    except (OSError, *GZIP_ERRORS):
        yield b"".join(pieces)  # what came before the damage still counts
        raise
    yield b"".join(pieces)


class _Stoppable(io.RawIOBase):
    """A pipe whose writer stays silent must not keep the run from ending."""

    def __init__(self, path: Path, stopping: Event, on_read: Callable[[int], None]) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._stopping, self._on_read = stopping, on_read
        self._poll = select.poll()
        self._poll.register(self._descriptor, select.POLLIN)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._stopping.is_set():
            if self._poll.poll(POLL_SECONDS * 1000):
                self._on_read(size := os.readv(self._descriptor, [buffer]))
                return size
        raise StoppedError

    def close(self) -> None:
        if not self.closed and hasattr(self, "_descriptor"):
            os.close(self._descriptor)
        super().close()
