// One tile for each stream, the troubled ones first.

import { Layer, circle, colours } from "./canvas.js";
import { Figure, arrange, byId, setData, setText } from "./dom.js";
import { judgeStream } from "./health.js";
import { METRICS, valueOf } from "./quality.js";
import { clipTo, drawGaze, drawScreen, extentOf, place } from "./screen.js";

const ORDER = ["trouble", "good", "waiting", "over"];
const SHOWN = METRICS.slice(0, 4);
const TRAIL = 15;

const byName = new Intl.Collator("en", { numeric: true }).compare;

class Tile {
  element = byId("tile").content.firstElementChild.cloneNode(true);
  layer = new Layer(this.element.querySelector("canvas"));
  #figures = SHOWN.map((metric) => new Figure(this.element.querySelector("dl"), metric));
  #trail = [];

  constructor(name) {
    this.element.href = `#stream=${encodeURIComponent(name)}`;
    setText(this.element.querySelector("h2"), name);
  }

  update(stream, { level, live, headline }) {
    const { element, layer } = this;
    const { status, info, point_mm: point } = stream;
    const running = !["finished", "offline"].includes(status?.state);
    const facts = running ? [status?.recording && "● Recording", status?.shared && "↗ Shared"] : [];
    setText(element.querySelector(".hint"), facts.filter(Boolean).join("  "));
    setData(element.querySelector(".state"), "level", level);
    setText(element.querySelector("strong"), headline);
    element.classList.toggle("stale", !live);
    SHOWN.forEach((metric, at) =>
      this.#figures[at].set(valueOf(metric, live ? stream.quality : null)),
    );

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
      const [tile, verdict] = [this.#tiles.get(name), cutOff ?? judgeStream(stream)];
      tile.update(stream, verdict);
      return { name, rank: ORDER.indexOf(verdict.level), element: tile.element };
    });
    judged.sort((a, b) => a.rank - b.rank || byName(a.name, b.name));
    arrange(
      byId("tiles"),
      judged.map(({ element }) => element),
    );
  }
}
