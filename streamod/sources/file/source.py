"""Files, read to their end."""

import zlib
from collections.abc import Iterator
from copy import copy
from functools import partial
from itertools import chain, islice
from pathlib import Path
from threading import Event
from typing import Any

import polars as pl

from streamod.core.batch import Samples
from streamod.core.errors import ConfigError, InputError
from streamod.core.settings import LocalPath
from streamod.formats.clocks import RowClock
from streamod.formats.reader import Stream
from streamod.formats.recognise import format_of_path
from streamod.formats.table.frames import read_frame, survey_parts, surveyed_rows
from streamod.formats.table.learned import Ambiguity
from streamod.formats.table.preview import Preview
from streamod.formats.table.reader import Table
from streamod.formats.table.rows import MOST_CELLS
from streamod.sources.base import Feed, Source
from streamod.sources.file.ledger import Ledger
from streamod.sources.file.order import oldest_first
from streamod.sources.file.preview import preview_text
from streamod.sources.file_bytes import StoppedError, file_streams, starts_as_parquet
from streamod.sources.paths import find_files
from streamod.sources.text import TextSourceSettings

_FAILURES_SHOWN = 5
_PARQUET_ROWS = 50_000


class FileSettings(TextSourceSettings):
    """Files, read to their end: text, gzipped text or Parquet."""

    path: LocalPath | list[LocalPath]
    """A file or a glob, or a list of them."""

    @classmethod
    def other_formats(cls) -> tuple[str, ...]:
        return ("parquet",)

    def open(self) -> "Files":
        return Files(self)


class Files(Source):
    live = False

    def __init__(self, settings: FileSettings, clock: RowClock | None = None) -> None:
        self._settings = settings
        self._clock = clock or RowClock()
        self._stopping, self._preview = Event(), Preview()
        self._paths: list[Path] = []
        for pattern in settings.path if isinstance(settings.path, list) else [settings.path]:
            if pattern.is_dir():
                raise ConfigError(f"{pattern} is a folder; name its files with a glob, such as {pattern / '*.csv'}")
            if not (found := find_files(pattern)):
                raise ConfigError(f"{pattern}: no such file")
            self._paths += found
        self._ledger, self._keeps_ledger = Ledger(), False
        self.resumable = all(path.is_file() for path in self._paths)
        self._bytes, self._bytes_read = sum(path.stat().st_size for path in self._paths), 0.0
        self.description = str(self._paths[0]) if len(self._paths) == 1 else f"{len(self._paths)} files"

    def run(self, feed: Feed) -> None:
        self._stopping = feed.stopping
        self._keeps_ledger = feed.keeps_position and self.resumable
        for samples in self.read():
            feed.put([samples])
            feed.at_rest()
            if feed.stopping.is_set():
                return

    def save(self) -> dict[str, Any]:
        return {"next_second": self._clock.next, "files": self._ledger.save()}

    def restore(self, saved: dict[str, Any]) -> None:
        self._clock = RowClock(saved["next_second"])
        self._ledger.restore(saved["files"])

    def read(self, as_written: bool = False) -> Iterator[Samples]:
        """One unreadable file does not keep the others from being read, but fails the run at the end."""
        failures = []
        for path in self._paths:
            try:
                if self._keeps_ledger:
                    yield from self._unread(path)
                else:
                    yield from self._without_doubts(path) if as_written else self._in_order(path)
            except StoppedError:
                return
            except InputError as error:
                failures.append(str(error))
            except EOFError:
                failures.append(f"{path}: the gzip data is cut short; the lines before the cut were read")
            except (OSError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                failures.append(f"{path}: {getattr(error, 'strerror', None) or error}")
        if failures:
            more = len(failures) - _FAILURES_SHOWN
            raise InputError("; ".join(failures[:_FAILURES_SHOWN]) + (f"; and {more:,} more" if more > 0 else ""))

    def _advance(self, size: float) -> None:
        self._bytes_read += size
        self.progress = min(self._bytes_read / self._bytes, 1.0) if self._bytes and self.resumable else None

    def _unread(self, path: Path) -> Iterator[Samples]:
        def from_second(first: int) -> Iterator[Samples]:
            self._clock = RowClock(first)
            return self._in_order(path)

        next_second = self._clock.next
        yield from self._ledger.unread(path, next_second, from_second)
        self._clock.next = max(self._clock.next, next_second)

    def _in_order(self, path: Path) -> Iterator[Samples]:
        self._preview = Preview()
        return oldest_first(
            self._without_doubts(path), str(path), lambda: self._preview.longest_step_back, self._settings.joins_series
        )

    def _without_doubts(self, path: Path) -> Iterator[Samples]:
        """Where a date or number could be read two ways, looks ahead for a row that tells, and starts again."""
        settings, clock, passed_on = self._settings, self._clock, 0
        while True:
            self._clock = copy(clock)
            batches = self._read_file(path, settings)
            for samples in islice(batches, passed_on, None):
                if doubts := [each.describe for each in samples.rejections if isinstance(each.describe, Ambiguity)]:
                    break
                passed_on += 1
                yield samples
            else:
                return
            doubt = doubts[0]
            if not (path.is_file() and any(doubt.answer for _ in batches)):
                raise InputError(doubt(0))
            settings = settings.model_copy(update={doubt.question: doubt.answer})

    def _read_file(self, path: Path, settings: FileSettings) -> Iterator[Samples]:
        format = settings.format or format_of_path(path)
        if path.is_file() and (format == "parquet" or starts_as_parquet(path)):
            with path.open("rb") as file:  # polars cannot open a name that is not UTF-8
                yield from self._read_parquet(path, pl.scan_parquet(file), settings)
            return
        for stream, blocks in file_streams(path, format, settings.encoding, self._stopping, self._advance):
            yield from self._read_text(path, stream, blocks, settings)

    def _read_text(
        self, path: Path, stream: Stream, blocks: Iterator[bytes], settings: FileSettings
    ) -> Iterator[Samples]:
        self._preview, blocks = preview_text(path, stream, blocks, settings)
        reader = settings.with_preview(self._preview).reader(self._clock)
        for data in chain(blocks, [b""]):
            if data:
                reader.feed(stream, data)
            else:
                reader.end(stream)
            for samples in reader.flush():
                if not stream.failure:
                    yield samples
            if stream.failure:
                raise stream.failure

    def _read_parquet(self, path: Path, frames: pl.LazyFrame, settings: FileSettings) -> Iterator[Samples]:
        table, first = Table(settings, self._clock), 0
        height, width = frames.select(pl.len()).collect().item(), len(frames.collect_schema())
        rows, row_bytes = min(_PARQUET_ROWS, MOST_CELLS // max(width, 1) + 1), path.stat().st_size / max(height, 1)
        parts = [frames.slice(*span).collect() for span in surveyed_rows(height, width, 4 * rows, samples=4)]
        self._preview = Preview(longest_step_back=survey_parts(table, parts, len(parts) == 1))
        del parts
        for frame in frames.collect_batches(chunk_size=rows):
            self._advance(frame.height * row_bytes)
            yield read_frame(table, frame, partial(_place_of_row, path, first))
            first += frame.height


def _place_of_row(path: Path, first: int, row: int) -> str:
    return f"{path} row {first + row}"
