// What the traces show besides samples: events, blinks, markers and the times below them.

import { colours, font, line, shorten, tag, tagWidth } from "./canvas.js";
import { clockText } from "./words.js";

const TICK_STEPS_S = [0.5, 1, 2, 5, 10, 20];

/** The ticks are as close together as the width of their labels allows. */
export function ticksOf(context, axis) {
  context.font = font(11, 450);
  const textOf = (us, stepS) => clockText(us, stepS < 1 ? 1 : 0);
  const widthOf = (stepS) => context.measureText(textOf(axis.atUs, stepS)).width;
  const fits = (stepS) => (stepS * 1e6) / axis.usPerPx >= widthOf(stepS) + 40;
  const stepS = TICK_STEPS_S.find(fits) ?? TICK_STEPS_S.at(-1);
  const [stepUs, reach, ticks] = [stepS * 1e6, widthOf(stepS) / 2 + 4, []];
  for (let us = Math.ceil(axis.fromUs / stepUs) * stepUs; us <= axis.atUs; us += stepUs) {
    ticks.push({ x: axis.x(us), text: textOf(us, stepS), reach });
  }
  return ticks;
}

/** A time is left out where an edge or a marker's flag would cut it. */
export function drawTimes(context, axis, strip, ticks, flags) {
  const taken = [[0, axis.left], [axis.right, Infinity], ...flags];
  Object.assign(context, { font: font(11, 450), fillStyle: colours.muted, textAlign: "center" });
  for (const { x, text, reach } of ticks) {
    if (taken.some(([left, right]) => x + reach > left && x - reach < right)) continue;
    context.fillText(text, x, strip.top + strip.height + 12);
  }
}

/** Each kind has a shape of its own. Provisional events are only outlined. */
export function drawSpans(context, axis, strip, spans) {
  Object.assign(context, { font: font(10.5, 600), textAlign: "center" });
  for (const { kind, us, endUs, provisional } of spans) {
    const left = Math.max(axis.x(us), axis.left - 8);
    const width = Math.max(axis.x(Math.min(endUs, axis.atUs)) - left - 1, 1.5);
    const inset = { saccade: 0, unclassified: 8 }[kind] ?? 3;
    const [top, height] = [strip.top + inset, strip.height - 2 * inset];
    context.fillStyle = context.strokeStyle = colours[kind];
    if (kind === "saccade" || kind === "gap") {
      context.globalAlpha = provisional ? 0.07 : 0.14;
      context.fillRect(left, 0, width, strip.lanesBottom);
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

/** A blink lies over the other kinds, so it tints the lanes and has its bar above the strip. */
export function drawBlinks(context, axis, strip, blinks) {
  context.fillStyle = colours.blink;
  for (const { us, endUs = axis.atUs, provisional } of blinks) {
    if (endUs < axis.fromUs || us > axis.atUs) continue;
    const [left, width] = [axis.x(us), Math.max((endUs - us) / axis.usPerPx, 2)];
    context.globalAlpha = provisional ? 0.08 : 0.18;
    context.fillRect(left, 0, width, strip.lanesBottom);
    context.globalAlpha = provisional ? 0.4 : 1;
    context.fillRect(left, strip.lanesBottom, width, strip.top - strip.lanesBottom - 1);
  }
  context.globalAlpha = 1;
}

/** Each flag flies to the left, as far as the marker before it. Returns the stretches covered. */
export function drawMarkers(context, axis, strip, markers) {
  const shown = markers.filter(({ us }) => us > axis.fromUs && us <= axis.atUs);
  const y = strip.top + strip.height + 11;
  Object.assign(context, { strokeStyle: colours.marker, lineWidth: 1.5 });
  let before = axis.left;
  return shown
    .sort((a, b) => a.us - b.us)
    .map(({ us, label }) => {
      const x = axis.x(us);
      line(context, x, 0, x, y + 5);
      const fits = (text) => tagWidth(context, text) + 2 < x - before;
      const text = [32, 22, 14, 8, 4].map((most) => shorten(label, most)).find(fits);
      const style = { fill: colours.marker, ink: colours.card, to: x + 0.75 };
      before = x;
      return [text ? tag(context, text, x, y, style) : x, x];
    });
}
