// The screen panel. What seldom changes is on one canvas, and what moves on another above it.

import { drawAreas, drawVisits, layOutAreas } from "./areas.js";
import { Layer, circle, colours, font, line } from "./canvas.js";
import { Samples } from "./samples.js";
import { clipTo, drawGaze, drawScreen, place } from "./screen.js";

const PATH_US = 4e6;
const TAIL_US = 80e3;

export class Stage {
  #backdrop;
  #front;
  #shapes = new Map();

  constructor(backdrop, front) {
    this.#backdrop = new Layer(backdrop);
    this.#front = new Layer(front);
  }

  /** `present` is false when `atUs` is only the last that was heard, so no gaze is drawn. */
  draw({ feed, extent, atUs, present, paused }, { path, areas, heat, picture }) {
    const box = place(extent, this.#front);
    const size = [extent.width, extent.height, extent.known, box.width];
    const outlines = areas ? feed.outlinesAt(paused ? atUs : Infinity) : null;
    const still = [outlines, heat && feed.heat, heat && feed.heat.version, picture];
    this.#backdrop.paint([...size, ...still], (context) => {
      drawScreen(context, box, extent.known);
      clipTo(context, box);
      if (picture) drawPicture(context, box, picture);
      if (heat) context.drawImage(feed.heat.picture(), box.left, box.top, box.width, box.height);
      this.#shapes = layOutAreas(context, box, outlines ?? []);
      drawAreas(context, this.#shapes);
    });
    this.#front.paint(
      [...size, feed, feed.version, atUs, present, path, this.#shapes],
      (context) => {
        clipTo(context, box);
        const unit = Math.max(box.width, box.height) / 800;
        if (present) drawVisits(context, this.#shapes, feed.visits, atUs);
        const fixations = feed
          .spans(atUs - PATH_US, atUs)
          .filter(({ kind, x }) => kind === "fixation" && x !== null);
        const current = present && fixations.at(-1)?.endUs > atUs ? fixations.pop() : null;
        if (path) drawPath(context, box, unit, fixations, current, atUs);
        if (current) drawCurrent(context, box, unit, current, atUs);
        if (present) drawSamples(context, box, unit, feed.samples, atUs);
      },
    );
  }
}

function drawPicture(context, box, picture) {
  const scale = Math.min(box.width / picture.width, box.height / picture.height);
  const [width, height] = [picture.width * scale, picture.height * scale];
  const [left, top] = [box.left + (box.width - width) / 2, box.top + (box.height - height) / 2];
  context.globalAlpha = 0.7;
  context.drawImage(picture, left, top, width, height);
  context.globalAlpha = 1;
}

/** The disc's area grows with the fixation's duration. */
const radiusOf = (us, unit) => unit * Math.min(Math.max(Math.sqrt(us / 1000) * 1.3, 12), 60);

function drawPath(context, box, unit, fixations, current, atUs) {
  const discs = [...fixations, ...(current ? [current] : [])].map((fixation) => {
    const endUs = Math.min(fixation.endUs, atUs);
    const fade = 0.15 + 0.85 * (1 - (atUs - endUs) / PATH_US);
    const radius = radiusOf(endUs - fixation.us, unit);
    return { fixation, x: box.x(fixation.x), y: box.y(fixation.y), radius, fade };
  });
  context.lineCap = "round";
  context.lineWidth = 2;
  context.strokeStyle = colours.saccade;
  discs.slice(1).forEach((to, at) => {
    const from = discs[at];
    const length = Math.hypot(to.x - from.x, to.y - from.y);
    if (length <= from.radius + to.radius) return;
    const along = (px) => [
      from.x + ((to.x - from.x) * px) / length,
      from.y + ((to.y - from.y) * px) / length,
    ];
    context.globalAlpha = 0.9 * from.fade;
    line(context, ...along(from.radius), ...along(length - to.radius));
  });
  context.strokeStyle = context.fillStyle = colours.fixation;
  context.lineWidth = 1.75;
  for (const { fixation, x, y, radius, fade } of discs.slice(0, fixations.length)) {
    circle(context, x, y, radius);
    context.globalAlpha = fixation.provisional ? 0 : 0.32 * fade;
    context.fill();
    context.globalAlpha = fade;
    context.setLineDash(fixation.provisional ? [4, 5] : []);
    context.stroke();
  }
  context.setLineDash([]);
  context.globalAlpha = 1;
}

function drawCurrent(context, box, unit, fixation, atUs) {
  const [x, y, us] = [box.x(fixation.x), box.y(fixation.y), atUs - fixation.us];
  const radius = radiusOf(us, unit);
  context.strokeStyle = context.fillStyle = colours.fixation;
  for (const [reach, alpha] of [
    [14 * unit, 0.12],
    [0, 0.4],
  ]) {
    circle(context, x, y, radius + reach);
    context.globalAlpha = alpha;
    context.fill();
  }
  context.globalAlpha = 1;
  context.lineWidth = 3.5;
  context.lineCap = "butt";
  context.setLineDash(fixation.provisional ? [8, 4] : []);
  context.stroke();
  context.setLineDash([]);
  if (us < 100e3) return;
  const text = us < 1e7 ? `${Math.round(us / 1e4) * 10} ms` : `${Math.round(us / 1e6)} s`;
  const offset = radius + 14 * unit + 11;
  const textY = y + offset > box.bottom - 10 ? y - offset : y + offset;
  Object.assign(context, { font: font(13, 650), textAlign: "center", lineJoin: "round" });
  Object.assign(context, { strokeStyle: colours.well, fillStyle: colours.ink, lineWidth: 4 });
  context.strokeText(text, x, textY);
  context.fillText(text, x, textY);
}

/** The newest sample, with a short tail. */
function drawSamples(context, box, unit, samples, atUs) {
  const [first, end] = [samples.after(atUs - TAIL_US), samples.after(atUs)];
  if (first === end) return;
  Object.assign(context, { strokeStyle: colours.ink, lineWidth: 2, lineJoin: "round" });
  context.globalAlpha = 0.45;
  context.beginPath();
  let joined = false;
  for (let number = first; number < end; number += 1) {
    const slot = Samples.slot(number);
    const [x, y] = [box.x(samples.x[slot]), box.y(samples.y[slot])];
    if (joined) context.lineTo(x, y);
    else context.moveTo(x, y);
    joined = !Number.isNaN(x);
  }
  context.stroke();
  context.globalAlpha = 1;
  const last = Samples.slot(end - 1);
  if (joined) drawGaze(context, box, samples.x[last], samples.y[last], Math.max(6, 8 * unit));
}
