"""The monitor under a 1200 Hz stream, with one page open and a second one frozen.

The frozen page's script is held in the debugger, so its socket stays open and is never read.
"""

import statistics
import time

import psutil

from benchmarks.report import Row, main
from ivt_stream.client import BlockingClient
from tools.support.monitor import chromium, running
from tools.support.programs import find_program, free_port, wait_until

#: Counts each time that the traces are drawn.
_COUNT_FRAMES = """() => {
  const context = document.getElementById("traces").getContext("2d");
  const counts = (window.counts = { drawn: 0, slow: 0, longest: 0 });
  let last = performance.now();
  context.reset = () => {
    CanvasRenderingContext2D.prototype.reset.call(context);
    const now = performance.now();
    counts.drawn += 1;
    counts.slow += now - last > 100;
    counts.longest = Math.max(counts.longest, now - last);
    last = now;
  };
}"""

#: The time from Enter in the marker box until the page says that the service has the marker.
_SEND_MARKER = """() => new Promise((resolve) => {
  const [result, began] = [document.getElementById("mark-result"), performance.now()];
  const observer = new MutationObserver(() => {
    if (!result.textContent.startsWith("Sent")) return;
    observer.disconnect();
    resolve(performance.now() - began);
  });
  observer.observe(result, { subtree: true, childList: true });
  document.getElementById("mark-text").value = "from the page";
  document.getElementById("mark").requestSubmit();
})"""


def _cpu_s(process):
    return sum(process.cpu_times()[:2])


def _listener(parent, port):
    children = psutil.Process(parent.pid).children(recursive=True)
    return next(
        (c for c in children if any(s.laddr.port == port for s in c.net_connections())), None
    )


def _open(browser, url):
    page = browser.new_page(viewport={"width": 1440, "height": 860})
    page.goto(url)
    page.wait_for_selector("#events li")
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")
    return page, tools


def _page_figures(tools):
    tools.send("HeapProfiler.collectGarbage")
    heap = tools.send("Runtime.getHeapUsage")
    metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
    return (heap["usedSize"] + heap["backingStorageSize"]) / 1e6, metrics["Nodes"]


def _growth(what, values, unit, allowed):
    """The stores fill in the first half of the run, so flat is judged on the second."""
    half = len(values) // 2
    middle, end = (statistics.median(part) for part in (values[half - 1 : half + 2], values[-3:]))
    shown = f"{values[0]:.1f}, {middle:.1f}, {end:.1f} {unit}"
    target = f"grows under {allowed} {unit} in the second half"
    return Row(f"{what}: start, middle, end", shown, "", target, end - middle < allowed)


def _marker_row(page, broker_port):
    on_page, in_script = [], []
    with BlockingClient(f"mqtt://127.0.0.1:{broker_port}") as client:
        for _ in range(30):
            on_page.append(page.evaluate(_SEND_MARKER))
            began_s = time.perf_counter()
            client.mark("from a script").result()
            in_script.append((time.perf_counter() - began_s) * 1000)
    ours, floor = (f"{statistics.median(times):.1f} ms" for times in (on_page, in_script))
    return Row("A marker, from Enter until it is confirmed, median", ours, f"a script: {floor}")


def measure(quick):
    idle_s, run_s = (3, 30) if quick else (20, 600)
    port, broker_port = free_port(), free_port()
    url = f"http://127.0.0.1:{port}/"
    ports = ("--broker-port", broker_port, "--monitor-port", port)
    with (
        running("demo", "--rate", 1200, "--no-browser", *ports) as demo,
        chromium(find_program("chromium")) as browser,
    ):
        server = wait_until(lambda: _listener(demo, port), "the monitor")
        _open(browser, url)[0].close()
        before_s = _cpu_s(server)
        time.sleep(idle_s)
        yield Row("Monitor CPU, no page", f"{(_cpu_s(server) - before_s) / idle_s:.1%} of a core")

        frozen, debugger = _open(browser, url)
        changes = []
        for change in ("Debugger.paused", "Debugger.resumed"):
            debugger.on(change, lambda _, change=change: changes.append(change))
        debugger.send("Debugger.enable")
        debugger.send("Debugger.pause")
        page, tools = _open(browser, url)
        page.evaluate(_COUNT_FRAMES)
        began_s, before_s, looks = time.perf_counter(), _cpu_s(server), []
        for _ in range(20):
            page.wait_for_timeout(run_s * 1000 / 20)
            looks.append((server.memory_info().rss / 1e6, *_page_figures(tools)))
        counts, run_s = page.evaluate("counts"), time.perf_counter() - began_s
        cpu = (_cpu_s(server) - before_s) / run_s
        assert changes == ["Debugger.paused"], "the second page did not stay frozen"
        debugger.send("Debugger.disable")
        frozen.wait_for_selector("body[data-level=good]")
        frozen.close()
        yield _marker_row(page, broker_port)

    server_mb, heap_mb, nodes = zip(*looks, strict=True)
    rate, slow = counts["drawn"] / run_s, counts["slow"] / counts["drawn"]
    yield Row("Monitor CPU, one page", f"{cpu:.1%} of a core")
    yield Row(f"Redraws over {run_s:.0f} s", f"{rate:.1f} a second", "", "25 or more", rate >= 25)
    shown = f"{slow:.2%}, the longest {counts['longest']:.0f} ms"
    yield Row("Waits of over 100 ms for a redraw", shown, "", "under 1%", slow < 0.01)
    yield _growth("Page's heap", heap_mb, "MB", 1)
    yield _growth("Page's DOM", nodes, "nodes", 100)
    yield _growth("Monitor's memory with a frozen page", server_mb, "MB", 1)


if __name__ == "__main__":
    main(measure)
