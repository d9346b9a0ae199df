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

  draw({ feed, extent, atUs, info, paused }, seconds) {
    const { width, height } = this.#front;
    const threshold = info?.threshold;
    const rows = layOut(height, extent, threshold);
    const scale = [width, height, extent.width, extent.height, threshold];
    this.#axes.paint(scale, (context) => drawAxes(context, width, rows, threshold));
    const pointerX = paused && this.#pointerX >= LEFT ? this.#pointerX : null;
    this.#front.paint([...scale, feed, feed.version, atUs, seconds, pointerX], (context) => {
      if (!Number.isFinite(atUs)) return;
      const usPerPx = (seconds * 1e6) / (width - LEFT);
      const fromUs = atUs - seconds * 1e6;
      const axis = { fromUs, atUs, usPerPx, width, x: (us) => LEFT + (us - fromUs) / usPerPx };
      context.beginPath();
      context.rect(LEFT, 0, width - LEFT, height);
      context.clip();
      drawTicks(context, axis, rows.strip, seconds);
      drawSpans(context, axis, rows.strip, feed.spans(fromUs, atUs));
      const holeUs = Math.max(3e6 / (info?.rate_hz || 60), 50e3);
      for (const lane of rows.lanes) drawLane(context, axis, lane, feed.samples, holeUs);
      if (threshold > 0) drawThreshold(context, width, rows.lanes[2].y(threshold));
      drawMarkers(context, axis, rows.strip, feed.markers);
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

function drawTicks(context, axis, strip, seconds) {
  const step = [0.5, 1, 2, 5, 10].find((s) => (s / seconds) * (axis.width - LEFT) >= 72) ?? 10;
  Object.assign(context, { font: font(11, 450), fillStyle: colours.muted, textAlign: "center" });
  context.strokeStyle = colours.line;
  for (let tick = Math.ceil(axis.fromUs / 1e6 / step); tick * step * 1e6 <= axis.atUs; tick += 1) {
    const [us, x] = [tick * step * 1e6, axis.x(tick * step * 1e6)];
    line(context, x, 0, x, strip.top + strip.height + 4);
    if (x < LEFT + 24 || x > axis.width - 24) continue;
    context.fillText(clockText(us, step < 1 ? 1 : 0), x, strip.top + strip.height + 13);
  }
}

/** Each kind has a shape of its own. Provisional events are only outlined. */
function drawSpans(context, axis, strip, spans) {
  context.font = font(10.5, 600);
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
      context.fillText(Math.round((endUs - us) / 1000), left + width / 2, top + height / 2 + 0.5, width - 4);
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

function drawMarkers(context, axis, strip, markers) {
  const shown = markers.filter(({ us }) => us > axis.fromUs - 200 * axis.usPerPx && us <= axis.atUs);
  for (const { us, message } of shown.slice(-60)) {
    const x = axis.x(us);
    Object.assign(context, { strokeStyle: colours.marker, lineWidth: 1.5 });
    line(context, x, 0, x, strip.top + strip.height);
    const style = { fill: colours.marker, ink: colours.card, to: axis.width };
    tag(context, shorten(message.text, 28), x - 1, 9, style);
  }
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
