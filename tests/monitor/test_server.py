import asyncio
import re
import socket
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from typing import get_args

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from ivt_stream.config.load import load_settings
from ivt_stream.errors import UserError
from ivt_stream.loop import cancel
from ivt_stream.monitor.access import Access
from ivt_stream.monitor.controls import Command
from ivt_stream.monitor.server import serve
from ivt_stream.monitor.site import MAX_PAGES, MAX_REQUEST_BYTES
from tools.support.live import Tap
from tools.support.programs import ROOT, free_port, is_listening, ivt

pytestmark = pytest.mark.slow

TOKEN = "correct horse+battery&stäple"

COMMANDS = [
    {"stream": "main", "run_id": "another", **fields}
    for fields in (
        {"command": "marker", "text": "x", "request_id": "1"},
        {
            "command": "start_session",
            "participant": "p",
            "session": None,
            "consent_confirmed": True,
        },
        {"command": "end_session"},
        {"command": "start_procedure", "kind": "calibrate", "points": 5},
        {"command": "decide", "step": 1, "redo": []},
        {"command": "stop_procedure"},
    )
]
assert len(COMMANDS) == len(get_args(Command))


def settings(**flags):
    return load_settings(None, {"monitor_port": free_port(), **flags})


@asynccontextmanager
async def served(broker, **flags):
    """An HTTP session on a monitor in this process, and the address that it announced."""
    chosen, ready = settings(broker=broker.url, **flags), asyncio.Future()
    task = asyncio.create_task(serve(chosen, ready.set_result))
    await asyncio.wait([task, ready], return_when=asyncio.FIRST_COMPLETED)
    try:
        base, unlimited = f"http://127.0.0.1:{chosen.monitor_port}", aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(base, connector=unlimited) as http:
            yield http, task.result() if task.done() else ready.result()
    finally:
        await cancel(task)
    assert not is_listening(chosen.monitor_port)


async def statuses(http, **options):
    """Those of both pages, their connections and every command. A connection counts as 200."""
    found = {(await http.get(path, **options)).status for path in ("/", "/participant")}
    for command in COMMANDS:
        found.add((await http.post("/control", json=command, **options)).status)
    for path in ("/live", "/display"):
        try:
            async with http.ws_connect(path, **options):
                found.add(200)
        except aiohttp.WSServerHandshakeError as error:
            found.add(error.status)
    return found


async def test_a_foreign_host_or_origin_gets_nothing(mosquitto):
    async with served(mosquitto) as (http, url):
        for headers in (
            {},
            {"Origin": url.rstrip("/")},
            {"Host": "LocalHost:9000", "Origin": "http://localhost:9000"},
            {"Host": "[::1]:9000"},
        ):
            assert await statuses(http, headers=headers) == {200}, headers
        for headers in (
            {"Host": "other.example", "Origin": "http://other.example"},
            {"Host": "127.0.0.1.other.example"},
            {"Host": "192.0.2.1"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ):
            assert await statuses(http, headers=headers) == {403}, headers


async def test_a_token_guards_everything_that_holds_data(mosquitto):
    async with served(mosquitto, monitor_token=TOKEN, stream="booth-ä") as (http, url):
        assert await statuses(http) == {401}
        assert await statuses(http, params={"token": TOKEN[:-1]}) == {401}
        assert await statuses(http, params={"token": TOKEN}) == {200}
        assert (await http.get("/health")).status == 200
        assert url.endswith("#stream=booth-%C3%A4") and TOKEN not in url


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "lab-pc.example"])
def test_beyond_loopback_needs_a_token(host):
    with pytest.raises(UserError, match="IVT_MONITOR_TOKEN"):
        Access(settings(monitor_host=host))


def test_the_manual_s_command_makes_a_token_that_serves():
    code = re.search(r'^python -c "(.*)"', (ROOT / "docs/monitor.md").read_text("utf-8"), re.M)[1]
    token = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    access = Access(settings(monitor_host="0.0.0.0", monitor_token=token))
    assert access.has_token(make_mocked_request("GET", f"/?token={token}"))


def test_beyond_loopback_it_answers_to_addresses_and_to_its_own_name_only():
    access = Access(settings(monitor_host="0.0.0.0", monitor_token=TOKEN))
    for host in ("192.0.2.1:8765", "[2001:db8::1]", socket.gethostname()):
        access.check_site(make_mocked_request("GET", "/", {"Host": host}))
    with pytest.raises(web.HTTPForbidden):
        access.check_site(make_mocked_request("GET", "/", {"Host": "other.example"}))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"monitor_token": "hunter2"}, "at least 12 characters"),
        ({"monitor_host": "localhost:8765"}, "--monitor-port"),
        ({"monitor_host": "http://localhost"}, "only a name or an address"),
        ({"monitor_host": " "}, "only a name or an address"),
    ],
)
def test_bad_settings_name_the_cause(flags, cause):
    with pytest.raises(UserError, match=cause) as caught:
        settings(**flags)
    assert "hunter2" not in str(caught.value)


async def test_a_taken_port_names_the_flag(mosquitto):
    with pytest.raises(UserError, match="--monitor-port"):
        await serve(settings(broker=mosquitto.url, monitor_port=mosquitto.port), pytest.fail)


def test_a_missing_broker_is_one_line():
    done = ivt("monitor", "--broker-port", free_port(), "--monitor-port", free_port())
    assert (done.returncode, done.stdout) == (1, "")
    assert "broker" in done.stderr and len(done.stderr.splitlines()) == 1


async def test_bad_requests_are_refused_and_the_monitor_goes_on(mosquitto, caplog):
    async with served(mosquitto) as (http, _):
        json_type = {"Content-Type": "application/json"}
        for body, status in (
            (b"", 400),
            (b'{"command": "aois", "stream": "main", "run_id": "a"}', 400),
            (b'{"command": "end_session", "stream": "\xff", "run_id": "a"}', 400),
            (b" " * (MAX_REQUEST_BYTES + 1), 413),
        ):
            assert (await http.post("/control", data=body, headers=json_type)).status == status
        as_a_form_sends_it = {"Content-Type": "text/plain"}
        answer = await http.post("/control", json=COMMANDS[0], headers=as_a_form_sends_it)
        assert answer.status == 415
        assert (await http.get("/page/..%2Fserver.py")).status == 404
        for ask in ("nonsense", '{"watch": 1}', " " * (MAX_REQUEST_BYTES + 1)):
            async with http.ws_connect("/live") as live:
                await live.send_str(ask)
                assert (await live.receive()).type == aiohttp.WSMsgType.CLOSE
        assert await statuses(http) == {200}
    assert not caplog.text


async def test_commands_go_only_to_the_run_and_the_page_that_are_there(mosquitto, puppet):
    async def outcome(**fields):
        command = {"stream": "main", "run_id": stream.run_id, **fields}
        return await (await http.post("/control", json=command)).json()

    stream = puppet()
    with Tap(mosquitto.port, "ivt/+/control/#") as tap:
        async with served(mosquitto) as (http, _), http.ws_connect("/live") as live:
            await live.send_json({})
            while not (await live.receive_json())["streams"]:
                await live.send_json({})
            for command in COMMANDS:
                assert (await outcome(**command))["error"] == "the monitor does not hear that run"
            start = {"command": "start_procedure", "kind": "validate", "points": 5}
            assert (await outcome(**start))["error"] == "the participant's page is not open"
            assert (await outcome(command="decide", step=1, redo=[0]))["state"] == "refused"
            async with http.ws_connect("/display?stream=main") as first:
                size = {"width_px": 2000, "height_px": 1000}
                await first.send_json({"window": {"full_screen": False, "hidden": False, **size}})
                await first.receive_json()
                assert "not in full screen" in (await outcome(**start))["error"]
                async with http.ws_connect("/display?stream=main") as second:
                    assert "page already" in (await second.receive()).extra
        assert tap.received == []


async def test_one_page_too_many_is_told_why(mosquitto):
    async with served(mosquitto) as (http, _), AsyncExitStack() as pages:
        for _ in range(MAX_PAGES + 1):
            live = await pages.enter_async_context(http.ws_connect("/live"))
        assert f"{MAX_PAGES} pages" in (await live.receive()).extra


def test_the_monitor_imports_no_heavy_library():
    code = "import sys, ivt_stream.cli.monitor, ivt_stream.monitor.server; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert modules & {"aiohttp", "numba", "polars", "numpy"} == {"aiohttp"}
