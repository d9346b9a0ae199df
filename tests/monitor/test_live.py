"""The page with the real service and real brokers: how runs end, and what happens to markers."""

import re
import shlex
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.monitor.steps import send_marker, start_session
from tools.support.live import Relay, Running, Tap, simulated_file
from tools.support.monitor import launch
from tools.support.namespace import Namespace, why_no_namespace
from tools.support.programs import IVT, ROOT, free_port

pytestmark = pytest.mark.slow

#: Few batches of gaze give the browser little to draw.
CALM = "--loop", "--gaze-interval-ms", 250

needs_namespaces = pytest.mark.skipif(bool(why := why_no_namespace()), reason=str(why))


def with_monitor(*words, **options):
    """A service with its own broker and monitor, and the monitor's address."""
    port = free_port()
    ports = "--broker-port", free_port(), "--monitor-port", port
    return Running(*words, "--monitor", *ports, **options), f"http://127.0.0.1:{port}/"


def expect_to_outlast_the_monitor(page, headline, level):
    expect(page.locator("#detail")).to_contain_text("waits for the monitor")
    assert page.locator("#headline").inner_text() == headline
    assert page.locator("body").get_attribute("data-level") == level
    assert page.locator("#recording").is_hidden()


def test_a_good_end_stays_good_when_the_monitor_ends_with_it(page, short_file):
    service, url = with_monitor("replay", short_file, *CALM)
    with service:
        service.says("Publishing")
        page.goto(url)
        expect(page.locator("#headline")).to_have_text("Live")
        assert service.stop() == 0
    expect_to_outlast_the_monitor(page, "Finished", "over")
    send_marker(page, "too late")
    expect(page.locator("#mark-result")).to_have_text("Not sent: the service is not running")
    expect(page.locator("#mark-text")).to_have_value("too late")


@needs_namespaces
def test_a_full_disk_is_an_alarm_and_then_a_bad_end(page, tmp_path):
    recording = simulated_file(tmp_path / "fast.tsv", 5, 600)
    (disk := tmp_path / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=64k tmpfs "$0" && exec "$@"'
    on_small_disk = ["unshare", "-rm", "sh", "-c", mount, disk, *IVT]
    flags = *CALM, "--record", disk, "--wait-for-session"
    service, url = with_monitor("replay", recording, *flags, command=on_small_disk)
    with service:
        service.says("Publishing")
        page.goto(url)
        start_session(page, "p01")
        expect(page.locator("#verdict")).to_contain_text(re.compile("recording.*No space left"))
        expect(page.locator("body")).to_have_attribute("data-level", "trouble")
        page.get_by_role("button", name="End session").click()
        page.get_by_role("button", name="End the session").click()
        expect(page.locator("#participant")).to_have_text("No session")
        expect(page.locator("#end-session output")).to_contain_text("failed: No space left")
        assert page.locator("#end-session").is_visible() and page.locator("#saved").is_hidden()
        assert service.stop() != 0
    expect_to_outlast_the_monitor(page, "Ended badly", "trouble")
    expect(page.locator("#veil")).to_contain_text("No space left")


def test_a_marker_sent_in_an_outage_is_placed_once_and_at_its_time(
    mosquitto, monitor, page, puppet, short_file
):
    result = page.locator("#mark-result")
    with (
        Relay(mosquitto.port) as cable,
        Tap(mosquitto.port, "ivt/main/events/marker", "ivt/main/control/marker") as tap,
        Running("replay", short_file, *CALM, "--broker", cable.url) as service,
    ):
        page.goto(monitor)
        expect(page.locator("#headline")).to_have_text("Live")
        send_marker(page, "before")
        expect(result).to_contain_text("Sent: “before” is at")

        cable.passing.clear()
        send_marker(page, "during")
        expect(result).to_have_text("No answer yet for “during”. The page keeps trying.")
        send_marker(page, "during")
        first = tap.wait("control/marker", lambda request: request["text"] == "during")
        expect(page.locator("#headline")).to_have_text(re.compile("No signal|Offline"))
        cable.passing.set()
        expect(result).to_have_text(re.compile(r"^Sent: “during” is at [\d:.]+$"))
        expect(page.locator("#headline")).to_have_text("Live")
        send_marker(page, "after")
        tap.wait("events/marker", lambda marker: marker["text"] == "after")
        markers = tap.on("events/marker")
        assert [marker["text"] for marker in markers] == ["before", "during", "after"]
        assert markers[1]["time_us"] == first["time_us"]

        expect(result).to_contain_text("Sent: “after”")
        service.process.suspend()
        send_marker(page, "lost")
        expect(result).to_contain_text("No answer yet for “lost”")
        service.process.kill()
        puppet()
        expect(result).to_have_text("Not confirmed: the run ended before it answered “lost”")
        expect(page.locator("#mark-text")).to_have_value("lost")


@needs_namespaces
def test_the_tracker_pc_s_indicators_follow_a_tablet_and_a_killed_service(playwright, program):
    """Both commands are the manual's. The tablet is a second namespace, on a virtual cable."""
    manual = (ROOT / "docs" / "monitor.md").read_text("utf-8")
    own = re.search(r"^ivt-stream (replay .*)", manual, re.M)[1].split()
    for_tablet = re.search(r"^ivt-stream (monitor --monitor-host .*)", manual, re.M)[1].split()
    token, pc_address = "a token for the tablet", "192.0.2.1"
    with ExitStack() as stack:
        pc = stack.enter_context(Namespace())

        def start(*words, command=IVT, **env):
            env = {"IVT_BROKER_PORT": "1884", "IVT_MONITOR_PORT": "8767", **env}
            return stack.enter_context(pc.run(*words, command=command, env=env))

        def browser_beside(running, host):
            enter = f"nsenter --target {running.process.pid} --user --net --preserve-credentials"
            script = pc.folder / f"chromium-{host}"
            script.write_text(f'#!/bin/sh\nexec {enter} {shlex.quote(program("chromium"))} "$@"\n')
            script.chmod(0o755)
            page = stack.enter_context(launch(playwright, script, host)).new_page()
            page.set_default_timeout(60_000)
            return page

        service = start(*own, *CALM, "--record", pc.folder)
        tablet = start("-n", "sh", "-c", "echo up >&2; exec sleep 600", command=["unshare"])
        inside = f"nsenter --target {tablet.says('up').process.pid} --net"
        ip = program("ip")
        cable = f"""{ip} link add pc type veth peer name tablet netns {tablet.process.pid}
            {ip} address add {pc_address}/24 dev pc; {ip} link set pc up
            {inside} {ip} address add 192.0.2.2/24 dev tablet; {inside} {ip} link set tablet up"""
        assert start("-ec", cable, command=["sh"]).wait() == 0

        own_page = browser_beside(service.says("Publishing"), "127.0.0.1")
        own_page.goto("http://127.0.0.1:8767/")
        expect(own_page.locator("#headline")).to_have_text("Live")
        assert own_page.locator("#shared").is_hidden()

        sharing = start(*for_tablet, IVT_MONITOR_TOKEN=token)
        expect(own_page.locator("#shared")).to_be_visible()
        tablet_page = browser_beside(tablet, pc_address)
        tablet_page.goto(f"http://{pc_address}:8766/")
        tablet_page.locator("#token").fill(token)
        tablet_page.keyboard.press("Enter")
        expect(tablet_page.locator("#headline")).to_have_text("Live")
        expect(tablet_page.locator("#shared")).to_be_visible()
        send_marker(tablet_page, "from the tablet")
        own_page.get_by_label("Markers").check()
        expect(own_page.locator("#events")).to_contain_text("from the tablet")

        tablet_page.close()
        assert sharing.stop() == 0
        expect(own_page.locator("#shared")).to_be_hidden()
        expect(own_page.locator("#headline")).to_have_text("Live")

        expect(own_page.locator("#recording")).to_be_visible()
        service.process.kill()
        expect(own_page.locator("#headline")).to_have_text(re.compile("Offline|Not connected"))
        expect(own_page.locator("#recording")).to_be_hidden()
        expect(own_page.locator("body")).to_have_attribute("data-level", "trouble")
