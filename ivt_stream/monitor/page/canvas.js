// What the drawn panels share: the theme's colours, and canvases that stay sharp.

import { make } from "./dom.js";

const NAMES =
  "card well line edge ink muted good bad fixation saccade gap unclassified blink area marker";

export const colours = {};
export const TURN = 2 * Math.PI;

let family = "sans-serif";
let themes = 0;

export const font = (size, weight = 500) => `${weight} ${size}px ${family}`;

/** A variable's `light-dark()` is resolved only where it is used, so use each on a probe. */
export function readTheme() {
  const probe = document.body.appendChild(make("span"));
  for (const name of NAMES.split(" ")) {
    probe.style.color = `var(--${name})`;
    colours[name] = getComputedStyle(probe).color;
  }
  family = getComputedStyle(probe).fontFamily;
  probe.remove();
  themes += 1;
}

export class Layer {
  width = 0;
  height = 0;
  #drawnFrom = [];
  #observer = new ResizeObserver(([{ contentRect }]) => {
    this.width = contentRect.width;
    this.height = contentRect.height;
  });

  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
    this.#observer.observe(canvas);
  }

  close() {
    this.#observer.disconnect();
  }

  /** Call `draw` with a cleared context in CSS pixels, if any of `inputs` has changed. */
  paint(inputs, draw) {
    const { canvas, context, width, height } = this;
    const from = [width, height, devicePixelRatio, themes, ...inputs];
    if (width < 40 || height < 40 || from.every((v, at) => v === this.#drawnFrom[at])) return;
    this.#drawnFrom = from;
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) {
      Object.assign(canvas, { width: across, height: down });
    }
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    draw(context);
  }
}

export function circle(context, x, y, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, TURN);
}

export function line(context, x0, y0, x1, y1) {
  context.beginPath();
  context.moveTo(x0, y0);
  context.lineTo(x1, y1);
  context.stroke();
}

export const shorten = (text, most) => {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
};

export const TAG_HEIGHT = 18;

export function tagWidth(context, text) {
  context.font = font(11.5, 600);
  return context.measureText(text).width + 12;
}

/** Text on a patch that begins or is `centred` at `x`, within two edges. Returns its left side. */
export function tag(context, text, x, y, { fill, ink, from = -Infinity, to, centred = false }) {
  const width = tagWidth(context, text);
  context.textAlign = "left";
  const left = Math.max(Math.min(centred ? x - width / 2 : x, to - width), from);
  context.fillStyle = fill;
  context.beginPath();
  context.roundRect(left, y - TAG_HEIGHT / 2, width, TAG_HEIGHT, 5);
  context.fill();
  context.fillStyle = ink;
  context.fillText(text, left + 6, y + 0.5);
  return left;
}
