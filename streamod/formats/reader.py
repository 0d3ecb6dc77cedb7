"""Frames the bytes of any number of streams into lines, and has them decoded together."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from streamod.core.batch import Rejection, Samples
from streamod.core.errors import InputError
from streamod.core.text import excerpt
from streamod.formats import FORMATS
from streamod.formats.base import Block, Decoder, count_lines
from streamod.formats.clocks import Clock
from streamod.formats.options import FieldOptions
from streamod.formats.recognise import format_of_lines

MAX_LINE_BYTES = 1 << 20
GZIP_MAGIC = b"\x1f\x8b"
_FIRST_LINE_END = re.compile(rb"\n|\r[^\r\n]")
_NOT_UTF8 = {
    codecs.BOM_UTF16_LE: "UTF-16; read it as a file, or through `iconv -f utf-16 -t utf-8`",
    codecs.BOM_UTF16_BE: "UTF-16; read it as a file, or through `iconv -f utf-16 -t utf-8`",
    GZIP_MAGIC: "gzip; read it as a file, or through `zcat`",
}


@dataclass(eq=False)
class Stream:
    """One file, connection or sender."""

    name: str
    format: str | None = None
    untitled: bool = False  # whether its first line is sure to be data, so need not wait for a second
    line: int = 1  # the number of the first line that is not decoded yet
    whole: list[bytes | memoryview] = field(default_factory=list)  # lines that wait to be decoded
    partial: bytearray = field(default_factory=bytearray)
    overlong: bool = False  # whether the rest of the current line is being thrown away
    ends_with_cr: bool | None = None  # whether a carriage return alone ends a line, as the first line shows
    ended: bool = False
    decoder: Decoder | None = None
    failure: InputError | None = None  # once set, the stream's further lines are counted and dropped


class LineReader:
    """Feed it what has arrived, then `flush`. Where the bytes were cut makes no difference."""

    def __init__(self, format: str | None, options: FieldOptions, clock: Clock) -> None:
        self.format = format or ("regex" if options.pattern else None)
        self._options = options
        self._clock = clock
        self._shared: dict[str, Decoder] = {}
        self._waiting: dict[Stream, None] = {}
        self._rejections: list[Rejection] = []
        self.waiting_bytes = self.fed_bytes = 0

    def feed(self, stream: Stream, data: bytes) -> None:
        self.waiting_bytes += len(data)
        self.fed_bytes += len(data)
        undecided = stream.ends_with_cr is None and not stream.overlong
        if undecided and (found := _FIRST_LINE_END.search(bytes(stream.partial[-1:]) + data)):
            stream.ends_with_cr = found[0] != b"\n"
            if stream.ends_with_cr:  # the line end may be among the bytes that came before
                data, stream.partial = bytes(stream.partial) + data, bytearray()
        if stream.ends_with_cr:
            data = data.replace(b"\r", b"\n")
        # In pieces no longer than a line may be, so that a longer line always spans two.
        for start in range(0, len(data), MAX_LINE_BYTES):
            self._frame(stream, data, start, min(start + MAX_LINE_BYTES, len(data)))

    def end(self, stream: Stream, may_be_cut: bool = False) -> None:
        """Takes a last line without a line end as whole, unless its writer may have died and ended its other lines."""
        if may_be_cut and (stream.whole or stream.line > 1):
            self.drop_line(stream, "closed")
        elif stream.partial:
            self._frame(stream, b"\n", 0, 1)
        stream.ended = True
        self._waiting[stream] = None

    def drop_line(self, stream: Stream, cause: str) -> None:
        """Counts a line that will never be finished, since half a number would pass for a sample."""
        if stream.partial.strip():
            self._reject(
                "cut_short", 1, f"{stream.name}: {cause} in the middle of a line: {excerpt(bytes(stream.partial))}"
            )
        stream.partial = bytearray()

    def flush(self) -> Iterator[Samples]:
        by_decoder: dict[Decoder, list[tuple[Stream, bytes]]] = {}
        for stream in self._waiting:
            data, stream.whole = b"".join(stream.whole), []
            if stream.line == 1:
                data = data.removeprefix(codecs.BOM_UTF8)
                if data[:2] in _NOT_UTF8:
                    stream.failure = InputError(f"{stream.name} is {_NOT_UTF8[data[:2]]}")
            if data and stream.failure:
                self._reject("unreadable", count_lines(data), str(stream.failure))
            elif data and (decoder := self._decoder(stream, data)):
                by_decoder.setdefault(decoder, []).append((stream, data))
            elif data:
                stream.whole = [data]
        self._waiting, self.waiting_bytes = {}, 0
        for decoder, parts in by_decoder.items():
            yield from self._decode(decoder, parts)
        if self._rejections:
            rejections, self._rejections = self._rejections, []
            yield Samples.rejected(*rejections)

    def _frame(self, stream: Stream, data: bytes, start: int, end: int) -> None:
        first_end, view = data.find(b"\n", start, end), memoryview(data)
        if not stream.overlong and len(stream.partial) + (end if first_end < 0 else first_end) - start > MAX_LINE_BYTES:
            line = stream.line + sum(map(count_lines, stream.whole))
            self._reject("line_too_long", 1, f"{stream.name} line {line}: longer than {MAX_LINE_BYTES:,} bytes")
            stream.overlong, stream.partial = True, bytearray()
        if first_end < 0:
            stream.partial += b"" if stream.overlong else view[start:end]
            return
        cut = data.rfind(b"\n", start, end) + 1
        stream.whole += [bytes(stream.partial), view[first_end if stream.overlong else start : cut]]
        stream.overlong, stream.partial = False, bytearray(view[cut:end])
        self._waiting[stream] = None

    def _decoder(self, stream: Stream, data: bytes) -> Decoder | None:
        if stream.decoder is None and (
            name := self.format or stream.format or format_of_lines(data, stream.ended, stream.untitled)
        ):
            stream.decoder = self._shared.get(name) or FORMATS.load(name)(self._options, self._clock)
            if not stream.decoder.has_header:
                self._shared[name] = stream.decoder
        return stream.decoder

    def _decode(self, decoder: Decoder, parts: list[tuple[Stream, bytes]]) -> Iterator[Samples]:
        sizes = [count_lines(data) for _, data in parts]
        starts, origins = [0, *accumulate(sizes)], [(stream.name, stream.line) for stream, _ in parts]

        def place(line: int) -> str:
            part = min(bisect_right(starts, line), len(parts)) - 1
            return f"{origins[part][0]} line {origins[part][1] + line - starts[part]}"

        last_stream = parts[-1][0]
        block = Block(b"".join(data for _, data in parts), starts[-1], place, last_stream.ended)
        try:
            yield from decoder.decode(block)
        except InputError as error:
            self._reject("unreadable", block.size, str(error))
            if len(parts) == 1:
                last_stream.failure = error
        for (stream, _), size in zip(parts, sizes, strict=True):
            stream.line += size
        if block.unread:
            last_stream.whole = [block.data[-block.unread :]]
            last_stream.line -= count_lines(last_stream.whole[0])

    def _reject(self, reason: str, count: int, message: str) -> None:
        self._rejections.append(Rejection(reason, count, lambda _: message))
