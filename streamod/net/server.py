"""An HTTP server on a thread of its own."""

import asyncio
import logging
import socket
import threading

from aiohttp import web
from aiohttp.http import HttpProcessingError

from streamod.core.settings import Address
from streamod.net.listener import ListenerSettings, demand_token
from streamod.net.sockets import listen

MAX_CONNECTIONS = 10_000
IDLE_SECONDS = 600.0  # longer than clients keep an unused connection, so that they close it first
log = logging.getLogger(__name__)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback, with the request's text, for each client that speaks bad HTTP or hangs up."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))


log.addFilter(_is_our_fault)


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


class HttpServer:
    def __init__(self, settings: ListenerSettings, application: web.Application) -> None:
        tls, listener = settings.tls_context(), listen(settings.listen)
        self.address = Address(*listener.getsockname()[:2])
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        if settings.token:
            application.middlewares.append(demand_token(settings.token))
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(
            application,
            access_log=None,
            logger=log,
            shutdown_timeout=2,
            auto_decompress=False,
            keepalive_timeout=IDLE_SECONDS,
        )
        self._loop.run_until_complete(self._runner.setup())
        self._accepting = self._loop.run_until_complete(
            self._loop.create_server(self._new_connection, sock=listener, ssl=tls, backlog=socket.SOMAXCONN)
        )
        self._thread = threading.Thread(target=self._loop.run_forever, name=f"http {self.address}", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._accepting.close)
        asyncio.run_coroutine_threadsafe(self._clean_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _clean_up(self) -> None:
        await self._runner.cleanup()
        left = asyncio.all_tasks() - {asyncio.current_task()}  # such as one that discards a refused body
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)

    def _new_connection(self) -> asyncio.Protocol:
        server = self._runner.server
        assert server
        return server() if len(server.connections) < MAX_CONNECTIONS else _HangUp()
