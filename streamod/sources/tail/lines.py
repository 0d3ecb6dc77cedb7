"""The way of one file's bytes to the reader, which a later run can take up at any byte."""

import codecs
import re
from pathlib import Path
from typing import Any

from streamod.formats.encoding import guess_encoding
from streamod.formats.reader import MAX_LINE_BYTES, LineReader, Stream
from streamod.formats.recognise import format_of_lines, format_of_path
from streamod.sources.tail.survey import Found

_PRIMED_FORMATS = ("csv", "jsonl")  # whose first lines say how to read the later ones
_LINE_END = re.compile(rb"[\r\n]")


class Lines:
    def __init__(self, line: int | None = 1, unread: int = 0, overlong: bool = False) -> None:
        """These say where it is to start. `line` is None if the earlier ones were passed over uncounted."""
        self.unread = unread  # bytes that were read but not decoded
        self._line = line
        self._overlong = overlong
        self._stream: Stream | None = None
        self._recoder = _Recoder()

    @property
    def started(self) -> bool:
        return self._stream is not None

    def start(self, reader: LineReader, found: Found, first: bytes, at: int) -> None:
        """Comes to where it would be after `at` bytes. `first` is how those begin. The reader must be flushed."""
        stream = self._stream = Stream(str(found.path), format_of_path(Path(found.family)))
        if at:
            text = self._recoder.recode(first, last=True)
            whole = text[: text.rfind(b"\n") + 1]
            if (reader.format or stream.format or format_of_lines(whole, last=False) or "csv") in _PRIMED_FORMATS:
                reader.feed(stream, whole)
                for _ in reader.flush():  # these samples are old: only the header and the roles are wanted
                    pass
                if at > len(first) or whole != text:
                    stream.whole.clear()
            if self._line is None:
                stream.name, stream.line = f"{found.path}, from byte {at},", 1
            elif not stream.whole:
                stream.line = self._line
        stream.overlong = self._overlong

    def feed(self, reader: LineReader, data: bytes) -> None:
        assert self._stream
        reader.feed(self._stream, self._recoder.recode(data))

    def end_line(self, reader: LineReader) -> None:
        if self._stream and self._recoder.held:
            reader.feed(self._stream, self._recoder.recode(b"", last=True))
        if self._stream and self._stream.partial:
            reader.feed(self._stream, b"\n")

    def save(self) -> dict[str, Any]:
        if not (stream := self._stream):
            return {"line": self._line, "unread": self.unread, "overlong": self._overlong}
        unread = self._recoder.size_in_file(b"".join([*stream.whole, stream.partial])) + self._recoder.held
        return {"line": self._line and stream.line, "unread": unread, "overlong": stream.overlong}


class _Recoder:
    """Turns a file into UTF-8. Only its first line tells the encoding, so that it is the same however bytes arrive."""

    def __init__(self) -> None:
        self._first = bytearray()
        self._encoding = "utf_8"
        self._decoder: codecs.IncrementalDecoder | None = None

    @property
    def held(self) -> int:
        """Bytes that it has taken and not given back."""
        return len(self._decoder.getstate()[0] if self._decoder else self._first)

    def recode(self, data: bytes, last: bool = False) -> bytes:
        if not self._decoder:
            # A writer that keeps its place when its file is truncated leaves a hole of zeros.
            self._first += data.lstrip(b"\0") if not self._first and data.startswith(b"\0\0") else data
            end = _LINE_END.search(self._first)
            if not (end or last or len(self._first) > MAX_LINE_BYTES):
                return b""
            data, self._first, size = bytes(self._first), bytearray(), end.end() & ~1 if end else None
            self._encoding = guess_encoding(data[:size])  # UTF-16 comes in pairs of bytes
            self._decoder = codecs.getincrementaldecoder(self._encoding)("replace")
        return data if self._encoding == "utf_8" else self._decoder.decode(data, last).encode()

    def size_in_file(self, text: bytes) -> int:
        if self._encoding == "utf_8":
            return len(text)
        return len(text.decode().encode(self._encoding, "replace")) - len("".encode(self._encoding))
