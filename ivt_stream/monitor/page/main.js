// Chooses the view, and keeps it up to date.

import { readTheme } from "./canvas.js";
import { byId, setText, show } from "./dom.js";
import { showHeader } from "./header.js";
import { PAUSED, judgeAll, judgeLink, judgeStream } from "./health.js";
import { Link } from "./link.js";
import { Overview } from "./overview.js";
import { Watch } from "./watch.js";

/** Text is refreshed at least this often, so that silence shows without any frame. */
const TEXT_MS = 250;

const [watch, overview] = [new Watch(), new Overview()];
const link = new Link(takeFrame);
let frame = null;
let streams = [];
let full = false;
let updatedMs = 0;

function takeFrame(next) {
  frame = next;
  if (frame.feed) watch.take(frame.feed);
  if (!frame.streams) return;
  ({ streams, full } = frame);
  if (!location.hash && streams.length) {
    location.replace(
      streams.length > 1 ? "#all" : `#stream=${encodeURIComponent(streams[0].name)}`,
    );
  }
  update();
}

function update() {
  updatedMs = performance.now();
  const cutOff = judgeLink(link, frame, streams);
  const stream = streams.find(({ name }) => name === link.watch);
  const verdict = cutOff ?? (link.watch === null ? judgeAll(streams) : judgeStream(stream));
  showHeader(
    watch.paused && verdict.level === "good" ? PAUSED : verdict,
    link.watch,
    streams,
    frame?.shared,
  );
  if (link.watch !== null) {
    watch.update(stream, verdict);
    return;
  }
  overview.update(streams, cutOff);
  const advice =
    streams.length || cutOff ? "" : "A stream appears here as soon as its service starts.";
  setText(byId("empty"), full ? `The monitor shows at most ${streams.length} streams.` : advice);
}

function updateIfDue() {
  if (performance.now() - updatedMs > TEXT_MS) update();
}

/** A tab that wakes is judged before it is drawn. Layers draw only what has changed. */
function animate() {
  requestAnimationFrame(animate);
  updateIfDue();
  if (link.watch !== null) watch.draw();
}

function route() {
  link.watch = new URLSearchParams(location.hash.slice(1)).get("stream");
  watch.open(link.watch);
  show(byId("stream"), link.watch !== null);
  show(byId("overview"), link.watch === null);
  update();
}

const darkSystem = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  document.documentElement.dataset.theme =
    localStorage.theme ?? (darkSystem.matches ? "dark" : "light");
  readTheme();
}

function pressKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
  if (event.target === byId("mark-text")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const controls = [...document.querySelectorAll("[data-key]")];
  const control = controls.find(({ dataset }) => dataset.key === event.key.toLowerCase());
  if (!control || !control.offsetParent) return;
  event.preventDefault();
  if (control instanceof HTMLInputElement) control.focus();
  else control.click();
}

byId("all").onclick = () => (location.hash = "all");
byId("help").onclick = () => byId("keys").showModal();
byId("theme").onclick = () => {
  localStorage.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  applyTheme();
};
darkSystem.onchange = applyTheme;
addEventListener("keydown", pressKey);
addEventListener("hashchange", route);
for (const type of ["click", "input"]) addEventListener(type, update);
// A hidden tab is not animated, but its title still has to tell of trouble.
setInterval(updateIfDue, 1000);

applyTheme();
route();
animate();
