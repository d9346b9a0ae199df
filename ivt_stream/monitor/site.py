"""The monitor's HTTP interface: the pages' files, their frames and their commands."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeAlias, TypeVar

from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.typedefs import Handler
from msgspec import DecodeError, json

from ivt_stream.client import Client
from ivt_stream.errors import UserError
from ivt_stream.monitor.access import Access
from ivt_stream.monitor.controls import Command, Controls
from ivt_stream.monitor.display import Report
from ivt_stream.monitor.relay import LIVE_S, Ask, Relay, Viewer

MAX_PAGES = 64
MAX_REQUEST_BYTES = 16 * 1024

#: A participant's page that has been silent for this long has lost its connection.
_DISPLAY_SILENT_S = 10.0

_FOLDER = Path(__file__).with_name("page")
_PAGES = {"/": "index.html", "/participant": "participant.html"}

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

T = TypeVar("T")
_Conversation: TypeAlias = Callable[[web.Request, web.WebSocketResponse], Awaitable[None]]


class Site:
    """`facts` go to the experimenter's page with each frame."""

    def __init__(
        self,
        access: Access,
        relay: Relay,
        controls: Controls,
        client: Client,
        facts: dict[str, Any],
    ) -> None:
        self._access, self._relay, self._controls = access, relay, controls
        self._client, self._facts = client, facts
        self._files = {path.name: path for path in _FOLDER.iterdir() if path.suffix in _TYPES}
        self._sockets: set[web.WebSocketResponse] = set()
        self.viewers: set[Viewer] = set()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=MAX_REQUEST_BYTES)
        for path in _PAGES:
            app.router.add_get(path, self._page)
        app.router.add_get("/page/{name}", self._asset)
        app.router.add_get("/health", self._health)
        app.router.add_get("/live", partial(self._converse, self._feed_monitor))
        app.router.add_get("/display", partial(self._converse, self._feed_display))
        app.router.add_post("/control", self._control)
        app.on_shutdown.append(self._close_sockets)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._access.check_site(request)
        holds_no_data = request.match_info.handler in (self._page, self._asset, self._health)
        if holds_no_data or self._access.has_token(request):
            return await handler(request)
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

    async def _page(self, request: web.Request) -> web.Response:
        """It is sent without the token too, since it is the page that asks for one."""
        return self._file(_PAGES[request.path], 200 if self._access.has_token(request) else 401)

    async def _asset(self, request: web.Request) -> web.Response:
        return self._file(request.match_info["name"])

    async def _health(self, request: web.Request) -> web.Response:
        if not self._client.connected:
            raise web.HTTPServiceUnavailable(text="no broker")
        return web.Response(text="ok")

    async def _control(self, request: web.Request) -> web.Response:
        # A browser lets no other site send this type here, which guards even without an Origin.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send a command as application/json.")
        try:
            command = json.decode(await request.read(), type=Command)
        except (DecodeError, UnicodeDecodeError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        return web.json_response(body=json.encode(await self._controls.obey(command)))

    async def _converse(self, talk: _Conversation, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(
            heartbeat=30, compress=False, max_msg_size=MAX_REQUEST_BYTES, timeout=0.5
        )
        await socket.prepare(request)
        self._sockets.add(socket)
        try:
            if len(self._sockets) > MAX_PAGES:
                raise UserError(f"The monitor already serves {MAX_PAGES} pages. Close one.")
            await talk(request, socket)
        except UserError as error:
            await socket.close(code=WSCloseCode.TRY_AGAIN_LATER, message=str(error).encode())
        except (ConnectionError, DecodeError, asyncio.TimeoutError):
            pass
        finally:
            self._sockets.discard(socket)
        return socket

    async def _feed_monitor(self, request: web.Request, socket: web.WebSocketResponse) -> None:
        viewer = Viewer(self._relay)
        self.viewers.add(viewer)
        try:
            async for ask in _paced(socket, Ask, viewer.period_s):
                frame = viewer.frame(ask, perf_counter())
                frame.update(self._facts, broker=self._client.connected)
                for summary in frame.get("streams", ()):
                    if summary["name"] == ask.watch:
                        summary["display"] = self._controls.display(summary["name"]).summary()
                await socket.send_str(json.encode(frame).decode())
        finally:
            self.viewers.discard(viewer)

    async def _feed_display(self, request: web.Request, socket: web.WebSocketResponse) -> None:
        display = self._controls.display(request.query.get("stream", ""))
        with display.attach():
            async for report in _paced(socket, Report, lambda _: LIVE_S, _DISPLAY_SILENT_S):
                await socket.send_str(json.encode(display.answer(report, perf_counter())).decode())

    async def _close_sockets(self, app: web.Application) -> None:
        closing = [socket.close(code=WSCloseCode.GOING_AWAY) for socket in self._sockets]
        await asyncio.gather(*closing)


async def _paced(
    socket: web.WebSocketResponse,
    kind: type[T],
    period_s: Callable[[T], float],
    silent_s: float | None = None,
) -> AsyncIterator[T]:
    """Each question of a page, at the time when its answer is due."""
    due_s = 0.0
    while (message := await socket.receive(silent_s)).type == WSMsgType.TEXT:
        question = json.decode(message.data, type=kind)
        due_s = max(due_s + period_s(question), perf_counter())
        await asyncio.sleep(due_s - perf_counter())
        yield question
