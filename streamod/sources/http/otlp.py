"""OTLP over HTTP."""

from aiohttp import web
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from pydantic import Field

from streamod.core.text import excerpt
from streamod.formats.otlp.decoder import parse_request, to_samples
from streamod.formats.otlp.large_requests import parse_within_memory
from streamod.net.bodies import RefusalError
from streamod.net.listener import ListenerSettings
from streamod.sources.base import Source
from streamod.sources.exported import ExportedSourceSettings
from streamod.sources.http.receiver import Receiver

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_SDK_LABELS = ["telemetry.sdk.language", "telemetry.sdk.name", "telemetry.sdk.version"]
_CODES = {400: 3, 401: 16, 404: 5, 405: 12, 408: 4, 413: 8, 415: 3, 503: 14}  # from HTTP's statuses to gRPC's


class OtlpSettings(ListenerSettings, ExportedSourceSettings):
    """OpenTelemetry metrics over HTTP, in protobuf or JSON, at `/v1/metrics`."""

    ignore: list[str] = Field(default_factory=_SDK_LABELS.copy)
    """Labels to leave out; by default the three `telemetry.sdk.*`. The others must still tell the series apart."""

    def open(self) -> Source:
        return Otlp(self)


class Otlp(Receiver):
    def __init__(self, settings: OtlpSettings) -> None:
        self._ignore = settings.ignore
        to_samples(parse_request(b"", is_json=False))  # compiles now, so that no sender times out on it
        super().__init__(settings, "OTLP", "/v1/metrics")

    async def accept(self, request: web.Request, body: bytes) -> web.Response:
        if request.content_type not in (_PROTOBUF, _JSON):
            message = f"cannot read the Content-Type {excerpt(request.content_type)}; use {_PROTOBUF} or {_JSON}"
            raise RefusalError(415, "unsupported", message)
        is_json = request.content_type == _JSON
        samples, rejected = await self.decode_whole(
            lambda data: to_samples(parse_within_memory(data, is_json), self._ignore), body
        )
        await self.enqueue([(samples, len(body))])
        reply = ExportMetricsServiceResponse()
        if rejected:
            reply.partial_success.rejected_data_points = rejected
            reply.partial_success.error_message = samples.rejections[0].describe(0)
        return _reply(request, 200, reply)

    def refusal(self, request: web.Request, status: int, message: str) -> web.Response:
        return _reply(request, status, Status(code=_CODES[status], message=message))


def _reply(request: web.Request, status: int, message: Message) -> web.Response:
    if request.content_type == _JSON:
        return web.json_response(json_format.MessageToDict(message), status=status)
    return web.Response(status=status, body=message.SerializeToString(), content_type=_PROTOBUF)
