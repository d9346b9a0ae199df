// Chooses the view, and keeps it up to date.

import { readTheme } from "./canvas.js";
import { byId, setText, show } from "./dom.js";
import { showIndicators, showOthers, showSource, showVerdict } from "./header.js";
import { PAUSED, judgeAll, judgeLink, judgeStream } from "./health.js";
import { Link } from "./link.js";
import { MarkerBox } from "./markers.js";
import { Overview, withoutDismissed } from "./overview.js";
import { Watch } from "./watch.js";

/** Text is refreshed at least this often, so that silence shows without any frame. */
const TEXT_MS = 250;

const [watch, overview, markers] = [new Watch(), new Overview(), new MarkerBox()];
/** The name of the stream that is shown, or null for the overview. */
let watched = null;
/** The newest frame that told how all streams stand. */
let summary = null;
let updatedMs = 0;
let drawIsDue = false;

const link = new Link({
  path: "live",
  question: () => ({ watch: watched, hidden: document.hidden }),
  takeFrame,
});

function takeFrame(frame) {
  if (frame.feed) watch.take(frame.feed);
  drawSoon();
  if (!frame.streams) return;
  summary = frame;
  const [first, second] = withoutDismissed(frame.streams);
  if (!location.hash && first) {
    location.replace(second ? "#all" : `#stream=${encodeURIComponent(first.name)}`);
  }
  update();
}

function update() {
  updatedMs = performance.now();
  const cutOff = judgeLink(link, summary);
  const all = summary?.streams ?? [];
  const listed = withoutDismissed(all);
  const stream = all.find(({ name }) => name === watched);
  const shown = watched === null ? listed : all.filter((each) => each === stream);
  showIndicators(shown, cutOff, link.current && summary?.shared);
  showOthers(listed.filter((each) => !shown.includes(each)));
  markers.update(all);
  if (watched === null) showOverview(listed, cutOff);
  else showStream(stream, cutOff);
  drawSoon();
}

function showOverview(streams, cutOff) {
  showVerdict(judgeAll(streams, cutOff), "All streams");
  showSource(null);
  overview.update(streams, cutOff);
  const advice =
    streams.length || cutOff ? "" : "A stream appears here as soon as its service starts.";
  const limit = summary?.full && `The monitor follows at most ${summary.streams.length} streams.`;
  setText(byId("empty"), limit || advice);
}

function showStream(stream, cutOff) {
  const verdict = judgeStream(stream, cutOff);
  showVerdict(watch.paused && verdict.level === "good" ? PAUSED : verdict, watched);
  watch.update(stream, verdict, cutOff, summary?.trial_loss_limit);
}

function updateIfDue() {
  if (performance.now() - updatedMs > TEXT_MS) update();
}

/** A tab that wakes is judged before it is drawn. Layers draw only what has changed. */
function drawSoon() {
  if (drawIsDue) return;
  drawIsDue = true;
  requestAnimationFrame(() => {
    drawIsDue = false;
    updateIfDue();
    if (watched !== null) watch.draw();
  });
}

function route() {
  watched = new URLSearchParams(location.hash.slice(1)).get("stream");
  watch.open(watched);
  markers.open(watched);
  for (const id of ["stream", "study", "pause"]) show(byId(id), watched !== null);
  show(byId("overview"), watched === null);
  update();
}

const darkSystem = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  document.documentElement.dataset.theme =
    localStorage.theme ?? (darkSystem.matches ? "dark" : "light");
  readTheme();
}

function pressKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.target === byId("mark-text")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const control = [...document.querySelectorAll("[data-key]")].find(
    ({ dataset, offsetParent }) => dataset.key === event.key.toLowerCase() && offsetParent,
  );
  if (control instanceof HTMLInputElement) control.focus();
  else if (control) control.click();
  else if (!watch.moveInTime(event)) return;
  event.preventDefault();
  update();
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
for (const type of ["pointermove", "pointerout", "resize"]) addEventListener(type, drawSoon);
setInterval(updateIfDue, TEXT_MS);

applyTheme();
route();
