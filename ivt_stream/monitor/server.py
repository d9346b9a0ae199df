"""Serve the page, and relay to it what an ordinary subscriber hears."""

import asyncio
import errno
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic
from urllib.parse import quote

from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.typedefs import Handler
from msgspec import DecodeError, Struct, json

from ivt_stream.client import ALL_STREAMS, Client
from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.monitor.access import Access
from ivt_stream.monitor.relay import Ask, Relay, Viewer
from ivt_stream.mqtt.topics import FLEETING, RETAINED

MAX_PAGES = 64
MAX_REQUEST_BYTES = 16 * 1024

_PAGE = Path(__file__).with_name("page")

# Spelled out, because the Windows registry often calls scripts plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Mark(Struct, frozen=True):
    stream: str
    text: str


async def serve(settings: Settings, ready: Callable[[str], None]) -> None:
    """Run until cancelled. `ready` gets the page's address."""
    access, relay = Access(settings), Relay()
    also = (*RETAINED, *FLEETING)
    async with Client(settings, ALL_STREAMS, also=also) as client:
        site = _Site(access, relay, client)
        runner = web.AppRunner(site.application(), access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            await _listen(runner, settings.monitor_host, settings.monitor_port)
            chosen = "stream" in settings.model_fields_set
            ready(str(access.url()) + (f"#stream={quote(settings.stream)}" if chosen else ""))
            async for message in client:
                relay.take(message, monotonic())
        finally:
            await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            raise UserError(
                f"the monitor's port {port} is taken or reserved; give another --monitor-port"
            ) from None
        raise UserError(
            f"the monitor cannot listen on {host}; give --monitor-host an address of this machine"
        ) from None


class _Site:
    def __init__(self, access: Access, relay: Relay, client: Client) -> None:
        self._access, self._relay, self._client = access, relay, client
        self._files = {path.name: path for path in _PAGE.iterdir() if path.suffix in _TYPES}
        self._sockets: set[web.WebSocketResponse] = set()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=MAX_REQUEST_BYTES)
        app.router.add_get("/", self._index)
        app.router.add_get("/page/{name}", self._asset)
        app.router.add_get("/health", self._health)
        app.router.add_get("/live", self._live)
        app.router.add_post("/mark", self._mark)
        app.on_shutdown.append(self._close_sockets)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._access.check_site(request)
        holds_no_data = request.match_info.handler in (self._asset, self._health)
        if holds_no_data or self._access.has_token(request):
            return await handler(request)
        if request.path == "/":
            return self._file("token.html", status=401)
        raise web.HTTPUnauthorized(text="The token is missing or wrong.")

    def _file(self, name: str, status: int = 200) -> web.Response:
        if (path := self._files.get(name)) is None:
            raise web.HTTPNotFound
        return web.Response(
            body=path.read_bytes(),
            status=status,
            content_type=_TYPES[path.suffix],
            charset="utf-8",
            headers=_HEADERS,
        )

    async def _index(self, request: web.Request) -> web.Response:
        return self._file("index.html")

    async def _asset(self, request: web.Request) -> web.Response:
        return self._file(request.match_info["name"])

    async def _health(self, request: web.Request) -> web.Response:
        if not self._client.connected:
            raise web.HTTPServiceUnavailable(text="no broker")
        return web.Response(text="ok")

    async def _mark(self, request: web.Request) -> web.Response:
        try:
            mark = json.decode(await request.read(), type=_Mark)
            if mark.stream not in self._relay.streams:
                raise UserError("there is no such stream")
            await self._client.mark(mark.text, stream=mark.stream)
        except (DecodeError, UnicodeDecodeError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except UserError as error:
            return web.json_response({"error": str(error)})
        return web.json_response({"error": None})

    async def _live(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(
            heartbeat=30, compress=False, max_msg_size=MAX_REQUEST_BYTES, timeout=0.5
        )
        await socket.prepare(request)
        if len(self._sockets) >= MAX_PAGES:
            reason = f"The monitor already serves {MAX_PAGES} pages. Close one."
            await socket.close(code=WSCloseCode.TRY_AGAIN_LATER, message=reason.encode())
            return socket
        self._sockets.add(socket)
        try:
            with suppress(ConnectionError, DecodeError):
                await self._answer(socket)
        finally:
            self._sockets.discard(socket)
        return socket

    async def _answer(self, socket: web.WebSocketResponse) -> None:
        viewer, sent_s = Viewer(self._relay), 0.0
        async for message in socket:
            if message.type != WSMsgType.TEXT:
                return
            ask = json.decode(message.data, type=Ask)
            due_s = max(sent_s + viewer.period_s(ask), monotonic())
            await asyncio.sleep(due_s - monotonic())
            sent_s = due_s
            frame = viewer.frame(ask, monotonic())
            frame.update(broker=self._client.connected, shared=self._access.shared)
            await socket.send_str(json.encode(frame).decode())

    async def _close_sockets(self, app: web.Application) -> None:
        closing = [socket.close(code=WSCloseCode.GOING_AWAY) for socket in self._sockets]
        await asyncio.gather(*closing)
