"""What the sources share that receive samples over HTTP."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import ClassVar, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from streamod.core.batch import Rejection, Samples
from streamod.core.errors import InputError, TooLargeError
from streamod.core.text import excerpt
from streamod.net.bodies import ENCODINGS, LARGE_BYTES, BodyReader, RefusalError
from streamod.net.listener import ListenerSettings
from streamod.net.server import HttpServer
from streamod.sources.base import POLL_SECONDS, Feed, Source
from streamod.sources.http.inbox import WORTH_A_BATCH, Inbox

PATIENCE_SECONDS = 2.0  # how long a request waits for room before it gets a 503
_LOOK_SECONDS = 0.005
_TURN_SECONDS, _PAUSE_SECONDS = 0.02, 0.001  # a request is decoded for so long, and then others have a chance
Decoded = TypeVar("Decoded")


class Receiver(Source):
    """A request is decoded before it is answered, so that the reply can say what was wrong with it."""

    encodings: ClassVar[tuple[str, ...]] = ENCODINGS  # the first is assumed where a request names none

    def __init__(self, settings: ListenerSettings, what: str, path: str, others: Iterable[web.RouteDef] = ()) -> None:
        self._inbox = Inbox()
        self._bodies = BodyReader(self.encodings, self._wait_for_room)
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
    async def accept(self, request: web.Request, body: bytes) -> web.Response:
        """Has the request's samples queued, and gives the reply. An InputError refuses it."""

    async def queue(self, pieces: Iterable[tuple[Samples, int]]) -> None:
        """Takes the samples and the size of each piece of a body.

        Other requests go between the pieces, and a large body is decoded only as fast as the engine takes it.
        """
        inbox, ahead, takes, paused_at = self._inbox, 0, -1, time.monotonic()
        for samples, size in pieces:
            while ahead >= WORTH_A_BATCH and inbox.takes == takes and not inbox.closed:
                await asyncio.sleep(_LOOK_SECONDS)
            weight = max(size, 3 * samples.values.nbytes)
            ahead, takes = weight + (ahead if inbox.takes == takes else 0), inbox.takes
            if not inbox.add([samples], weight):
                raise RefusalError(503, "overload", "streamod is stopping; try again")
            if time.monotonic() - paused_at > _TURN_SECONDS:
                await asyncio.sleep(_PAUSE_SECONDS)
                paused_at = time.monotonic()

    async def decode_whole(self, decode: Callable[[bytes], Decoded], body: bytes) -> Decoded:
        """For a body that cannot be cut into pieces. A large one is decoded on another thread."""
        if len(body) <= LARGE_BYTES:
            return decode(body)
        decoded = await asyncio.to_thread(decode, body)
        while self._inbox.full and not self._inbox.closed:
            await asyncio.sleep(_LOOK_SECONDS)
        return decoded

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
        try:
            async with self._bodies.unpacked(request) as body:
                return await self.accept(request, body)
        except TooLargeError as error:
            raise RefusalError(413, "too_large", str(error)) from None
        except InputError as error:
            raise RefusalError(400, "malformed", str(error)) from None

    async def _wait_for_room(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._inbox.full:
            if time.monotonic() > deadline:
                raise RefusalError(503, "overload", "streamod is behind; try again")
            await asyncio.sleep(_LOOK_SECONDS)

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
