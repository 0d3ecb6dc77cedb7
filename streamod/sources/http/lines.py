"""Lines in the bodies of HTTP requests, as Telegraf, Vector and InfluxDB's clients send them."""

from collections.abc import Iterator

from aiohttp import web

from streamod.core.batch import Samples
from streamod.core.text import excerpt
from streamod.formats.reader import Stream
from streamod.net.bodies import RefusalError
from streamod.net.listener import ListenerSettings
from streamod.sources.base import Source
from streamod.sources.http.receiver import Receiver
from streamod.sources.text import TextSourceSettings

PIECE_BYTES = 1 << 19  # of a body, decoded at once; short lines take many times their size meanwhile
_INFLUX_PATHS = ("/write", "/api/v2/write")
_NOT_ERRORS = ("missing_value", "not_a_metric", "list")  # counted, but the sender wrote them rightly
_PRECISIONS = {"n": "ns", "u": "us", "µ": "us"} | {unit: unit for unit in ("ns", "us", "ms", "s", "m", "h")}


class HttpSettings(ListenerSettings, TextSourceSettings):
    """Lines POSTed to any path. At `/write` and `/api/v2/write` it answers as InfluxDB does."""

    def open(self) -> Source:
        return PostedLines(self)


class PostedLines(Receiver):
    def __init__(self, settings: HttpSettings) -> None:
        self._reader = settings.reader()
        self._influx_readers = {
            name: settings.model_copy(update={"precision": unit}).reader() for name, unit in _PRECISIONS.items()
        }
        routes = [
            web.route("*", "/query", _query),
            web.get("/ping", _ping),
            web.get("/health", _health),
            web.post("/{path:.*}", self.receive),
            web.put("/{path:.*}", self.receive),
        ]
        super().__init__(settings, "lines", "/", routes)

    async def accept(self, request: web.Request, body: bytes) -> web.Response:
        stream = Stream(f"a request from {request.remote}")
        if request.path in _INFLUX_PATHS:
            stream.format = "influx"
        if (precision := request.query.get("precision", "")) and precision not in _PRECISIONS:
            raise RefusalError(400, "malformed", f"{excerpt(precision)} is not a precision; use ns, us, ms or s")
        reader, first_fault = self._influx_readers.get(precision, self._reader), ""

        def pieces() -> Iterator[tuple[Samples, int]]:
            nonlocal first_fault
            for start in range(0, len(body), PIECE_BYTES):
                reader.feed(stream, piece := body[start : start + PIECE_BYTES])
                if start + PIECE_BYTES >= len(body):
                    reader.end(stream)
                for number, samples in enumerate(reader.flush()):  # many, if the lines have many keys between them
                    first_fault = first_fault or _first_fault(samples)
                    yield samples, 0 if number else len(piece)

        await self.enqueue(pieces())
        # The good lines are kept, as InfluxDB keeps them. Senders do not repeat a request after a 400.
        return self.refusal(request, 400, f"partial write: {first_fault}") if first_fault else web.Response(status=204)

    def refusal(self, request: web.Request, status: int, message: str) -> web.Response:
        """With the fields of both InfluxDB 1 and 2."""
        code = {401: "unauthorized", 413: "request too large", 503: "unavailable"}.get(status, "invalid")
        return web.json_response({"error": message, "code": code, "message": message}, status=status)


def _first_fault(samples: Samples) -> str:
    return next((fault.describe(0) for fault in samples.rejections if fault.reason not in _NOT_ERRORS), "")


async def _query(request: web.Request) -> web.Response:
    """Telegraf creates its database before it writes."""
    return web.json_response({"results": [{"statement_id": 0}]})


async def _ping(request: web.Request) -> web.Response:
    return web.Response(status=204)


async def _health(request: web.Request) -> web.Response:
    return web.json_response({"name": "streamod", "status": "pass"})
