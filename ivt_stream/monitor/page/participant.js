// The participant's page. It shows the seating guide, and the targets that the monitor names.

import { Layer } from "./canvas.js";
import { byId, setText, show } from "./dom.js";
import { drawHead, judgeSeat } from "./head.js";
import { Link } from "./link.js";
import { sentence } from "./words.js";

/** A target glides to its place and shrinks there, which draws the eye to its middle. */
const GLIDE_MS = 400;
const SHRINK_MS = 500;

const guide = new Layer(byId("head"));
let frame = null;
/** The step of the target that is on the page, and of the one that has come to rest. */
let [begun, shown] = [null, null];

const link = new Link({
  path: "display",
  query: { stream: new URLSearchParams(location.hash.slice(1)).get("stream") ?? "main" },
  question: () => ({ window: measure(), shown }),
  takeFrame: (next) => {
    frame = next;
    update();
  },
});

function measure() {
  return {
    full_screen: document.fullscreenElement !== null,
    hidden: document.hidden,
    width_px: Math.round(innerWidth * devicePixelRatio),
    height_px: Math.round(innerHeight * devicePixelRatio),
    pixels_per_point: navigator.userAgent.includes("Macintosh") ? devicePixelRatio : 1,
  };
}

function update() {
  const full = document.fullscreenElement !== null;
  const lost = link.connected ? "" : link.refusal || "The monitor does not answer.";
  const problem = lost || (full ? sentence(frame?.problem) : "");
  const ready = full && !problem && frame !== null;
  setText(byId("problem"), problem);
  show(byId("instructions"), !ready);
  show(byId("fill"), !full);
  show(byId("guide"), ready && !frame.busy);
  showTarget(ready ? frame.target : null);
  if (ready) showGuide(frame);
}

function showGuide({ head, notice }) {
  setText(byId("seat"), head ? judgeSeat(head).advice : "");
  setText(byId("notice"), notice ?? "");
  const ring = getComputedStyle(byId("guide")).color;
  const style = { ring, good: "#22d37f", bad: "#ffb000" };
  guide.paint([JSON.stringify(head), ring], (context) => drawHead(context, guide, head, style));
}

async function showTarget(target) {
  const element = byId("target");
  if ((target?.step ?? null) === begun) return;
  const { left, top } = element.style;
  const glides = begun !== null;
  [begun, shown] = [target?.step ?? null, null];
  show(element, target);
  if (!target) return;
  const place = { left: `${100 * target.place[0]}%`, top: `${100 * target.place[1]}%` };
  Object.assign(element.style, place);
  const from = glides ? { left, top, scale: 1 } : { ...place, scale: 0 };
  const arrived = { ...place, scale: 2.5, offset: GLIDE_MS / (GLIDE_MS + SHRINK_MS) };
  await element.animate([from, arrived, { ...place, scale: 1 }], GLIDE_MS + SHRINK_MS).finished;
  if (begun === target.step) shown = target.step;
}

byId("fill").onclick = () => document.documentElement.requestFullscreen({ navigationUI: "hide" });
addEventListener("fullscreenchange", update);
addEventListener("hashchange", () => location.reload());
setInterval(update, 500);
