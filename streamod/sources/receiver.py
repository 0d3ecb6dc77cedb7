"""What the sources share that receive samples over HTTP."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from aiohttp import web
from aiohttp.typedefs import Handler

from streamod.core.batch import Rejection, Samples
from streamod.core.errors import InputError, TooLargeError
from streamod.core.text import excerpt
from streamod.sources.base import POLL_SECONDS, Feed, Source
from streamod.sources.inbox import Inbox
from streamod.web.bodies import ENCODINGS, BodyReader, RefusalError, unpack
from streamod.web.listener import ListenerSettings
from streamod.web.server import HttpServer

PATIENCE_SECONDS = 2.0  # how long a request waits for room before it gets a 503
_LOOK_SECONDS = 0.005


class Receiver(Source):
    """A request is decoded on the server's thread, so that its reply can say what was wrong with it."""

    encodings: ClassVar[tuple[str, ...]] = ENCODINGS  # the first is assumed where a request names none

    def __init__(self, settings: ListenerSettings, what: str, path: str, others: Iterable[web.RouteDef] = ()) -> None:
        self._inbox = Inbox()
        self._bodies = BodyReader()
        self._path = path
        self._began = False

        @web.middleware
        async def count_refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
            return await self._answer(request, handler)

        application = web.Application(middlewares=[count_refusals])
        application.add_routes([web.post(path, self.receive), *others])
        self._server = HttpServer(settings, application)
        self.description = f"{what} at {self._server.url}{path}"

    @abstractmethod
    def decode(self, request: web.Request, body: bytes) -> tuple[Sequence[Samples], web.Response]:
        """The request's samples, and the reply once they are queued. An InputError refuses all of it."""

    def refusal(self, request: web.Request, status: int, message: str) -> web.Response:
        """An error as the protocol writes it."""
        return web.Response(status=status, text=f"{message}\n")

    def run(self, feed: Feed) -> None:
        self._began = True
        while not feed.stopping.is_set():
            feed.put(self._inbox.take(POLL_SECONDS))
            if not self._inbox.full:
                feed.caught_up()
        feed.put(self._inbox.take(0, last=True))

    def close(self) -> None:
        self._inbox.closed = True
        self._server.close()

    async def receive(self, request: web.Request) -> web.Response:
        while not (self._began or self._inbox.closed):  # it may never run, as when the rest of its config is refused
            await asyncio.sleep(_LOOK_SECONDS)
        body = await self._bodies.read(request)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._inbox.full:
            if time.monotonic() > deadline:
                raise RefusalError(503, "overload", "streamod is behind; try again")
            await asyncio.sleep(_LOOK_SECONDS)
        encoding = request.headers.get("Content-Encoding", "").strip().lower() or self.encodings[0]
        body = unpack(body, encoding, self.encodings)
        try:
            batches, reply = self.decode(request, body)
        except TooLargeError as error:
            raise RefusalError(413, "too_large", str(error)) from None
        except InputError as error:
            raise RefusalError(400, "malformed", str(error)) from None
        if not self._inbox.add(batches, max(len(body), sum(3 * samples.values.nbytes for samples in batches))):
            raise RefusalError(503, "overload", "streamod is stopping; try again")
        return reply

    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPUnauthorized as error:
            self._count(request, "unauthorized", "the token is missing or wrong")
            reply = self.refusal(request, error.status, "the token is missing or wrong")
            reply.headers["WWW-Authenticate"] = error.headers["WWW-Authenticate"]
        except web.HTTPNotFound as error:
            message = f"nothing is served at {excerpt(request.path)}; send to {self._path}"
            self._count(request, "wrong_path", message)
            reply = self.refusal(request, error.status, message)
        except web.HTTPMethodNotAllowed as error:
            reply = self.refusal(request, error.status, f"send a POST to {self._path}")
            reply.headers["Allow"] = error.headers["Allow"]
        except RefusalError as error:
            self._count(request, error.reason, str(error))
            reply = self.refusal(request, error.status, str(error))
            if error.status == 503:
                reply.headers["Retry-After"] = "1"
        return reply

    def _count(self, request: web.Request, reason: str, cause: str) -> None:
        message = f"a request from {request.remote}: {cause}"
        self._inbox.note(Rejection(reason, 1, lambda _: message))
