"""Prometheus remote write, 1.0 and 2.0."""

from aiohttp import web

from streamod.core.text import excerpt, plural
from streamod.formats.prometheus.remote_write import WriteDecoder
from streamod.net.bodies import RefusalError
from streamod.net.listener import ListenerSettings
from streamod.sources.base import Source
from streamod.sources.exported import ExportedSourceSettings
from streamod.sources.http.receiver import Receiver

_VERSIONS = {
    "": 1,
    "application/x-protobuf": 1,
    "application/x-protobuf;proto=prometheus.writerequest": 1,
    "application/x-protobuf;proto=io.prometheus.write.v2.request": 2,
}
_WRITTEN = [f"X-Prometheus-Remote-Write-{kind}-Written" for kind in ("Samples", "Histograms", "Exemplars")]


class RemoteWriteSettings(ListenerSettings, ExportedSourceSettings):
    """Prometheus remote write 1.0 and 2.0, at `/api/v1/write`."""

    def open(self) -> Source:
        return RemoteWrite(self)


class RemoteWrite(Receiver):
    encodings = ("snappy",)

    def __init__(self, settings: RemoteWriteSettings) -> None:
        self._decoder = WriteDecoder(settings.ignore)
        self._decoder.decode(b"", 1)  # compiles now, so that no sender times out on it
        super().__init__(settings, "remote write", "/api/v1/write")

    async def accept(self, request: web.Request, body: bytes) -> web.Response:
        content_type = request.headers.get("Content-Type", "")
        version = _VERSIONS.get(content_type.lower().replace(" ", "").replace('"', ""))
        if version is None:
            raise RefusalError(415, "unsupported", f"{excerpt(content_type)} is not a Content-Type of remote write")
        written = await self.decode_whole(lambda data: self._decoder.decode(data, version), body)
        await self.enqueue([(written.samples, len(body))])
        if fault := written.invalid:
            lost = plural(fault.size, "sample")
            reply = self.refusal(request, 400, f"{fault.describe(0)} ({lost}); the other samples were taken")
        elif written.exemplars and version == 2:  # which forbids a 2xx if anything was left out
            reply = self.refusal(request, 400, "the samples were taken, but exemplars are not; turn off send_exemplars")
        else:
            reply = web.Response(status=204)
        reply.headers.update(zip(_WRITTEN, map(str, (written.plain, written.histograms, 0)), strict=True))
        return reply

    def refusal(self, request: web.Request, status: int, message: str) -> web.Response:
        return web.Response(status=status, text=f"{message}\n", headers=dict.fromkeys(_WRITTEN, "0"))
