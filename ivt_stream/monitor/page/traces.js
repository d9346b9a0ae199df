// x, y and velocity over time, above the strip of events and markers.

import { Layer, colours, font, line } from "./canvas.js";
import { Samples } from "./samples.js";
import { drawBlinks, drawMarkers, drawSpans, drawTimes, ticksOf } from "./strip.js";

const LEFT = 96;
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
    // A finger leaves as soon as it is lifted, and what it pointed at has yet to be read.
    front.onpointerleave = ({ pointerType }) => pointerType === "mouse" && this.forgetPointer();
  }

  forgetPointer() {
    this.#pointerX = null;
  }

  /** The time that is pointed at, or else that of the right edge. */
  pointedUs(edgeUs, seconds) {
    if (this.#pointerX === null || this.#pointerX < LEFT) return edgeUs;
    const { width } = this.#front;
    return edgeUs - (Math.max(width - this.#pointerX, 0) / (width - LEFT)) * seconds * 1e6;
  }

  draw({ feed, extent, edgeUs: atUs, info, paused }, seconds) {
    const { width, height } = this.#front;
    const threshold = info?.threshold;
    const rows = layOut(height, extent, threshold);
    const scale = [width, height, extent.width, extent.height, threshold];
    this.#axes.paint(scale, (context) => drawAxes(context, width, rows, threshold));
    const cursorUs = paused ? this.pointedUs(atUs, seconds) : null;
    this.#front.paint([...scale, feed, feed.version, atUs, seconds, cursorUs], (context) => {
      if (!(Math.abs(atUs) < 2 ** 53) || width <= LEFT) return;
      const usPerPx = (seconds * 1e6) / (width - LEFT);
      const fromUs = atUs - seconds * 1e6;
      const x = (us) => LEFT + (us - fromUs) / usPerPx;
      const axis = { fromUs, atUs, usPerPx, left: LEFT, right: width, x };
      context.beginPath();
      context.rect(LEFT, 0, width - LEFT, height);
      context.clip();
      const ticks = ticksOf(context, axis);
      context.strokeStyle = colours.line;
      for (const tick of ticks) line(context, tick.x, 0, tick.x, height - FOOT + 4);
      drawSpans(context, axis, rows.strip, feed.spans(fromUs, atUs));
      drawBlinks(context, axis, rows.strip, feed.blinks);
      for (const lane of rows.lanes) drawLane(context, axis, lane, feed.samples, holeUsOf(info));
      if (threshold > 0) drawThreshold(context, width, rows.lanes[2].y(threshold));
      const flags = drawMarkers(context, axis, rows.strip, feed.markers);
      drawTimes(context, axis, rows.strip, ticks, flags);
      if (cursorUs === null) return;
      Object.assign(context, { strokeStyle: colours.ink, lineWidth: 1.5 });
      const cursorX = Math.min(x(cursorUs), width - 1);
      line(context, cursorX, 0, cursorX, height - FOOT);
    });
  }
}

/** Two samples that are further apart have a hole between them. */
export const holeUsOf = (info) => Math.max(3e6 / (info?.rate_hz || 60), 50e3);

function layOut(height, extent, threshold) {
  const top = height - FOOT - STRIP;
  const strip = { top, height: STRIP, lanesBottom: top - GAP };
  const part = (top - 3 * GAP) / 3.4;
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
  const thresholdY = threshold > 0 ? lanes[2].y(threshold) : NaN;
  for (const { key = "events", unit, ends, top, height } of [...lanes, strip]) {
    context.fillStyle = colours.well;
    context.beginPath();
    context.roundRect(LEFT, top, width - LEFT, height, 5);
    context.fill();
    write(key, 0, top + height / 2 - (unit ? 6 : 0), 12.5, 600, colours.ink, "left");
    if (!unit) continue;
    write(unit, 0, top + height / 2 + 7, 11, 450, colours.muted, "left");
    [top + 5, top + height - 4].forEach((y, at) => {
      const free = !(Math.abs(y - thresholdY) < 10);
      if (free) write(ends[at], LEFT - 6, y, 10, 450, colours.muted, "right");
    });
  }
  if (threshold > 0) write(threshold, LEFT - 6, thresholdY, 11, 700, colours.saccade, "right");
}

function drawThreshold(context, width, y) {
  Object.assign(context, { strokeStyle: colours.saccade, lineWidth: 1 });
  context.setLineDash([6, 3]);
  line(context, LEFT, Math.floor(y) + 0.5, width, Math.floor(y) + 0.5);
  context.setLineDash([]);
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
