// One tile for each stream, the troubled ones first.

import { Layer, circle, colours } from "./canvas.js";
import { Figure, arrange, byId, setData, setText, show } from "./dom.js";
import { isHeard, judgeStream } from "./health.js";
import { METRICS, showMetric } from "./quality.js";
import { clipTo, drawGaze, drawScreen, extentOf, place } from "./screen.js";

const ORDER = ["trouble", "good", "waiting", "over"];
const SHOWN = METRICS.slice(0, 4);
const TRAIL = 15;

const byName = new Intl.Collator("en", { numeric: true }).compare;

const dismissalKey = ({ name }) => `dismissed ${name}`;

/** This browser leaves out a dead run that was dismissed in it, until it is heard again. */
export function withoutDismissed(streams) {
  return streams.filter((stream) => {
    if (localStorage.getItem(dismissalKey(stream)) !== stream.run_id) return true;
    if (stream.heard && isHeard(stream)) localStorage.removeItem(dismissalKey(stream));
    return false;
  });
}

class Tile {
  element = byId("tile").content.firstElementChild.cloneNode(true);
  layer = new Layer(this.element.querySelector("canvas"));
  #figures = SHOWN.map((metric) => new Figure(this.element.querySelector("dl"), metric));
  #trail = [];

  constructor(name) {
    const link = this.element.querySelector("a");
    link.href = `#stream=${encodeURIComponent(name)}`;
    setText(link, name);
  }

  update(stream, { level, live, headline }, cutOff) {
    const { element, layer } = this;
    const { status, info, point_mm: point } = stream;
    const heard = isHeard(stream, cutOff);
    const dismiss = element.querySelector("button");
    show(dismiss, !isHeard(stream));
    dismiss.onclick = () => localStorage.setItem(dismissalKey(stream), stream.run_id);
    const facts = heard ? [status.recording && "● Recording", status.shared && "↗ Shared"] : [];
    setText(element.querySelector(".hint"), facts.filter(Boolean).join("  "));
    setData(element.querySelector(".state"), "level", level);
    setText(element.querySelector("strong"), headline);
    element.classList.toggle("stale", !live);
    const quality = live ? stream.quality : null;
    SHOWN.forEach((metric, at) => showMetric(this.#figures[at], metric, quality));

    layer.paint([live && stream], (context) => {
      this.#trail = live ? [...this.#trail.slice(-TRAIL), point] : [];
      const extent = extentOf(info);
      const box = place(extent, layer);
      drawScreen(context, box, extent.known);
      clipTo(context, box);
      context.fillStyle = colours.fixation;
      this.#trail.forEach(([x, y], at) => {
        if (x === null) return;
        context.globalAlpha = (0.3 * (at + 1)) / this.#trail.length;
        circle(context, box.x(x), box.y(y), 12);
        context.fill();
      });
      context.globalAlpha = 1;
      if (live && point[0] !== null) drawGaze(context, box, ...point, 5);
    });
  }
}

export class Overview {
  #tiles = new Map();

  /** `cutOff` is the verdict on all of them while the page or the monitor is not connected. */
  update(streams, cutOff) {
    const names = new Set(streams.map(({ name }) => name));
    for (const [name, tile] of this.#tiles) {
      if (names.has(name)) continue;
      tile.layer.close();
      this.#tiles.delete(name);
    }
    const judged = streams.map((stream) => {
      const { name } = stream;
      if (!this.#tiles.has(name)) this.#tiles.set(name, new Tile(name));
      const [tile, verdict] = [this.#tiles.get(name), judgeStream(stream, cutOff)];
      tile.update(stream, verdict, cutOff);
      return { name, rank: ORDER.indexOf(verdict.level), element: tile.element };
    });
    judged.sort((a, b) => a.rank - b.rank || byName(a.name, b.name));
    arrange(
      byId("tiles"),
      judged.map(({ element }) => element),
    );
  }
}
