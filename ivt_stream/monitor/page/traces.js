// x, y and velocity over time, above the strip of events and markers.

import { Layer, colours, font, line, shorten, tag } from "./canvas.js";
import { clockText } from "./dom.js";
import { Samples } from "./samples.js";

const LEFT = 88;
const GAP = 6;
const STRIP = 22;
const FOOT = 20;
const MAX_VELOCITY = 1000;

/** Velocity is drawn on a scale that is linear near zero and logarithmic above this. */
const KNEE = 10;

export class Traces {
  #axes;
  #front;
  #pointerX = null;

  constructor(axes, front) {
    this.#axes = new Layer(axes);
    this.#front = new Layer(front);
    front.onpointermove = front.onpointerdown = ({ offsetX }) => (this.#pointerX = offsetX);
    front.onpointerleave = () => (this.#pointerX = null);
  }

  draw({ feed, extent, edgeUs: atUs, info, paused }, seconds) {
    const { width, height } = this.#front;
    const threshold = info?.threshold;
    const rows = layOut(height, extent, threshold);
    const scale = [width, height, extent.width, extent.height, threshold];
    this.#axes.paint(scale, (context) => drawAxes(context, width, rows, threshold));
    const pointerX = paused && this.#pointerX >= LEFT ? this.#pointerX : null;
    this.#front.paint([...scale, feed, feed.version, atUs, seconds, pointerX], (context) => {
      if (!(Math.abs(atUs) < 2 ** 53) || width <= LEFT) return;
      const usPerPx = (seconds * 1e6) / (width - LEFT);
      const fromUs = atUs - seconds * 1e6;
      const axis = { fromUs, atUs, usPerPx, width, x: (us) => LEFT + (us - fromUs) / usPerPx };
      context.beginPath();
      context.rect(LEFT, 0, width - LEFT, height);
      context.clip();
      const ticks = ticksOf(axis, seconds);
      context.strokeStyle = colours.line;
      for (const { x } of ticks) line(context, x, 0, x, height - FOOT + 4);
      drawSpans(context, axis, rows.strip, feed.spans(fromUs, atUs));
      const holeUs = Math.max(3e6 / (info?.rate_hz || 60), 50e3);
      for (const lane of rows.lanes) drawLane(context, axis, lane, feed.samples, holeUs);
      if (threshold > 0) drawThreshold(context, width, rows.lanes[2].y(threshold));
      const flags = drawMarkers(context, axis, rows.strip, feed.markers);
      drawTimes(context, axis, rows.strip, ticks, flags);
      if (pointerX !== null) drawReadout(context, axis, rows.strip, feed.samples, pointerX);
    });
  }
}

function layOut(height, extent, threshold) {
  const strip = { top: height - FOOT - STRIP, height: STRIP };
  const part = (strip.top - 3 * GAP) / 3.4;
  const most = Math.max(MAX_VELOCITY, 2 * (threshold || 0));
  const lanes = [
    ["x", "mm", 1, [Math.round(extent.width), 0], (mm) => 1 - mm / extent.width],
    ["y", "mm", 1, [0, Math.round(extent.height)], (mm) => mm / extent.height],
    ["velocity", "°/s", 1.4, [most, 0], (v) => 1 - Math.asinh(v / KNEE) / Math.asinh(most / KNEE)],
  ];
  let next = 0;
  return {
    strip,
    lanes: lanes.map(([key, unit, share, ends, depth]) => {
      const [top, height] = [Math.round(next), Math.round(part * share)];
      next += part * share + GAP;
      const y = (value) => top + 2 + Math.min(Math.max(depth(value), 0), 1) * (height - 4);
      return { key, unit, ends, top, height, y };
    }),
  };
}

function drawAxes(context, width, { lanes, strip }, threshold) {
  const write = (text, x, y, size, weight, colour, textAlign) => {
    Object.assign(context, { font: font(size, weight), fillStyle: colour, textAlign });
    context.fillText(text, x, y);
  };
  for (const { key = "events", unit, ends, top, height } of [...lanes, strip]) {
    context.fillStyle = colours.well;
    context.beginPath();
    context.roundRect(LEFT, top, width - LEFT, height, 5);
    context.fill();
    write(key, 0, top + height / 2 - (unit ? 7 : 0), 12.5, 600, colours.ink, "left");
    if (!unit) continue;
    write(unit, 0, top + height / 2 + 8, 11, 450, colours.muted, "left");
    write(ends[0], LEFT - 6, top + 6, 10, 450, colours.muted, "right");
    write(ends[1], LEFT - 6, top + height - 5, 10, 450, colours.muted, "right");
  }
  if (!(threshold > 0)) return;
  write(threshold, LEFT - 6, lanes[2].y(threshold), 11, 700, colours.saccade, "right");
}

function drawThreshold(context, width, y) {
  Object.assign(context, { strokeStyle: colours.saccade, lineWidth: 1 });
  context.setLineDash([6, 3]);
  line(context, LEFT, Math.floor(y) + 0.5, width, Math.floor(y) + 0.5);
  context.setLineDash([]);
}

function ticksOf(axis, seconds) {
  const step = [0.5, 1, 2, 5, 10].find((s) => (s / seconds) * (axis.width - LEFT) >= 72) ?? 10;
  const ticks = [];
  for (
    let us = Math.ceil(axis.fromUs / 1e6 / step) * step * 1e6;
    us <= axis.atUs;
    us += step * 1e6
  ) {
    ticks.push({ x: axis.x(us), text: clockText(us, step < 1 ? 1 : 0) });
  }
  return ticks;
}

/** A time is left out where an edge or a marker's flag would cut it. */
function drawTimes(context, axis, strip, ticks, flags) {
  const taken = [[0, LEFT], [axis.width, Infinity], ...flags];
  Object.assign(context, { font: font(11, 450), fillStyle: colours.muted, textAlign: "center" });
  for (const { x, text } of ticks) {
    const reach = 3.5 * text.length + 4;
    if (taken.some(([left, right]) => x + reach > left && x - reach < right)) continue;
    context.fillText(text, x, strip.top + strip.height + 12);
  }
}

/** Each kind has a shape of its own. Provisional events are only outlined. */
function drawSpans(context, axis, strip, spans) {
  Object.assign(context, { font: font(10.5, 600), textAlign: "center" });
  for (const { kind, us, endUs, provisional } of spans) {
    const left = Math.max(axis.x(us), LEFT - 8);
    const width = Math.max(axis.x(Math.min(endUs, axis.atUs)) - left - 1, 1.5);
    const inset = { saccade: 0, unclassified: 8 }[kind] ?? 3;
    const [top, height] = [strip.top + inset, strip.height - 2 * inset];
    context.fillStyle = context.strokeStyle = colours[kind];
    if (kind === "saccade" || kind === "gap") {
      context.globalAlpha = provisional ? 0.07 : 0.14;
      context.fillRect(left, 0, width, strip.top - GAP);
      context.globalAlpha = 1;
    }
    context.beginPath();
    context.roundRect(left, top, width, height, Math.min(3, width / 2));
    if (provisional) {
      context.setLineDash([3, 2]);
      context.lineWidth = 1.5;
      context.stroke();
      context.setLineDash([]);
    } else if (kind === "gap") {
      hatch(context, left, top, width, height, axis.x(us));
    } else {
      context.fill();
    }
    if (kind === "fixation" && !provisional && width > 24) {
      context.fillStyle = colours.card;
      context.fillText(
        Math.round((endUs - us) / 1000),
        left + width / 2,
        top + height / 2 + 0.5,
        width - 4,
      );
    }
  }
}

function hatch(context, left, top, width, height, startX) {
  context.save();
  context.clip();
  context.beginPath();
  for (let x = left - height - ((left - startX) % 5); x < left + width; x += 5) {
    context.moveTo(x, top + height);
    context.lineTo(x + height, top);
  }
  context.lineWidth = 1.5;
  context.stroke();
  context.restore();
}

/**
 * Each column of pixels shows the least and the greatest of its samples, so no peak is lost.
 * Columns are fixed in time and not on the canvas, which keeps noise from shimmering.
 */
function drawLane(context, axis, lane, samples, holeUs) {
  const values = samples[lane.key];
  const end = samples.after(axis.atUs);
  let [column, columnUs, lastUs, low, high, rising] = [NaN, 0, -Infinity, NaN, NaN, true];
  let joined = false;
  const flush = () => {
    if (Number.isNaN(low)) return;
    const x = axis.x(columnUs);
    const y = lane.y(rising ? low : high);
    if (!joined) context.moveTo(x - 0.75, y);
    context.lineTo(x, y);
    if (high > low) context.lineTo(x, lane.y(rising ? high : low));
    joined = true;
    low = NaN;
  };
  context.beginPath();
  for (let number = samples.after(axis.fromUs - holeUs); number < end; number += 1) {
    const slot = Samples.slot(number);
    const us = samples.us[slot];
    const value = values[slot];
    const here = Math.floor(us / axis.usPerPx);
    const broken = Number.isNaN(value) || us - lastUs > holeUs;
    if (broken || here !== column) flush();
    if (broken) joined = false;
    if (Number.isNaN(low)) {
      low = high = value;
      column = here;
      columnUs = us;
    } else if (value < low || value > high) {
      rising = value > high;
      if (rising) high = value;
      else low = value;
    }
    lastUs = us;
  }
  flush();
  Object.assign(context, { strokeStyle: colours.ink, lineWidth: 1 });
  context.lineJoin = "bevel";
  context.stroke();
}

/** Each flag flies to the left, as far as the marker before it. Returns the stretches covered. */
function drawMarkers(context, axis, strip, markers) {
  const shown = markers.filter(({ us }) => us > axis.fromUs && us <= axis.atUs);
  const y = strip.top + strip.height + 11;
  Object.assign(context, { strokeStyle: colours.marker, lineWidth: 1.5, font: font(11.5, 600) });
  let before = LEFT;
  return shown
    .sort((a, b) => a.us - b.us)
    .map(({ us, message }) => {
      const x = axis.x(us);
      line(context, x, 0, x, y + 5);
      const fits = (text) => context.measureText(text).width + 14 < x - before;
      const text = [32, 22, 14, 8, 4].map((most) => shorten(message.text, most)).find(fits);
      const style = { fill: colours.marker, ink: colours.card, to: x + 0.75 };
      before = x;
      return [text ? tag(context, text, x, y, style) : x, x];
    });
}

/** The values under the pointer. */
function drawReadout(context, axis, strip, samples, x) {
  const number = samples.after(axis.fromUs + (x - LEFT) * axis.usPerPx) - 1;
  if (number < samples.first) return;
  const slot = Samples.slot(number);
  const value = (key, unit) =>
    Number.isNaN(samples[key][slot]) ? "–" : `${samples[key][slot].toFixed(1)} ${unit}`;
  const parts = [`x ${value("x", "mm")}`, `y ${value("y", "mm")}`, value("velocity", "°/s")];
  Object.assign(context, { strokeStyle: colours.ink, lineWidth: 1 });
  line(context, x, 0, x, strip.top + strip.height);
  const text = [clockText(samples.us[slot], 3), ...parts].join("    ");
  const style = { fill: colours.ink, ink: colours.card, from: LEFT, to: axis.width, centred: true };
  tag(context, text, x, strip.top + strip.height + 11, style);
}
