// Areas of interest on the screen panel, and their names.

import { TAG_HEIGHT, TURN, colours, shorten, tag, tagWidth } from "./canvas.js";

const AFTERGLOW_US = 400e3;
const MOST_LABELS = 60;

/** A name goes inside its area only if it covers less than this share of it. */
const MOST_COVERED = 0.04;

const rectangle = (left, top, width, height) => new DOMRect(left, top, width, height);
const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const holds = (outer, inner) =>
  outer.left <= inner.left &&
  outer.top <= inner.top &&
  outer.right >= inner.right &&
  outer.bottom >= inner.bottom;

/** By name: each area's `path` and `bounds` on the canvas, and its `label` if there is room. */
export function layOutAreas(context, box, outlines) {
  const shapes = new Map(outlines.map((outline) => [outline.name, shapeOf(outline, box)]));
  if (shapes.size > MOST_LABELS) return shapes;
  const labels = [];
  for (const [name, shape] of shapes) {
    const text = shorten(name, 32);
    // An area that holds this one, such as a background, leaves no other place for its name.
    const taken = [...shapes.values()]
      .map(({ bounds }) => bounds)
      .filter((bounds) => !holds(bounds, shape.bounds))
      .concat(labels);
    const place = placesBeside(shape.bounds, tagWidth(context, text), box).find(
      (place) => holds(box, place) && !taken.some((other) => overlap(other, place)),
    );
    if (!place) continue;
    labels.push(place);
    shape.label = { text, place };
  }
  return shapes;
}

function shapeOf({ shape, x, y, width, height, radius, points }, box) {
  const path = new Path2D();
  if (shape === "polygon") {
    const [xs, ys] = [points.map(([mm]) => box.x(mm)), points.map(([, mm]) => box.y(mm))];
    xs.forEach((_, at) => path.lineTo(xs[at], ys[at]));
    path.closePath();
    const [left, top] = [Math.min(...xs), Math.min(...ys)];
    return { path, bounds: rectangle(left, top, Math.max(...xs) - left, Math.max(...ys) - top) };
  }
  if (shape === "circle") {
    const px = radius * box.scale;
    path.arc(box.x(x), box.y(y), px, 0, TURN);
    return { path, bounds: rectangle(box.x(x) - px, box.y(y) - px, 2 * px, 2 * px) };
  }
  const bounds = rectangle(box.x(x), box.y(y), width * box.scale, height * box.scale);
  path.roundRect(bounds.x, bounds.y, bounds.width, bounds.height, 3);
  return { path, bounds };
}

/** Above, below, right and left of an area, and last in its corner if it is large. */
function placesBeside(bounds, width, box) {
  const within = (value, least, most) => Math.max(Math.min(value, most), least);
  const x = within(bounds.x + (bounds.width - width) / 2, box.left + 2, box.right - width - 2);
  const y = bounds.y + (bounds.height - TAG_HEIGHT) / 2;
  const corners = [
    [x, bounds.top - TAG_HEIGHT - 4],
    [x, bounds.bottom + 4],
    [bounds.right + 4, y],
    [bounds.left - width - 4, y],
  ];
  if (width * TAG_HEIGHT < MOST_COVERED * bounds.width * bounds.height) {
    corners.push([Math.max(bounds.left, box.left) + 5, Math.max(bounds.top, box.top) + 5]);
  }
  return corners.map((corner) => rectangle(...corner, width, TAG_HEIGHT));
}

function drawLabel(context, { label }, fill, ink) {
  if (!label) return;
  const { x, y, right } = label.place;
  tag(context, label.text, x, y + TAG_HEIGHT / 2, { fill, ink, to: right });
}

/** The rim in the screen's colour keeps an outline visible over any picture or heat map. */
function drawOutlines(context, shapes, width) {
  Object.assign(context, { strokeStyle: colours.well, lineWidth: width + 3, lineJoin: "round" });
  for (const { path } of shapes) context.stroke(path);
  Object.assign(context, { strokeStyle: colours.area, lineWidth: width });
  for (const { path } of shapes) context.stroke(path);
}

export function drawAreas(context, shapes) {
  drawOutlines(context, [...shapes.values()], 1.5);
  for (const shape of shapes.values()) drawLabel(context, shape, colours.well, colours.area);
}

/** An area brightens when gaze enters it, and lights up fully at its dwell. */
export function drawVisits(context, shapes, visits, atUs) {
  const recent = visits.filter(({ us, endUs }) => us <= atUs && endUs > atUs - AFTERGLOW_US);
  for (const { name, dwellUs, endUs } of recent.slice(-MOST_LABELS)) {
    const shape = shapes.get(name);
    if (!shape) continue;
    const dwelt = dwellUs <= atUs;
    const glow = Math.min(1, 1 - (atUs - endUs) / AFTERGLOW_US);
    context.fillStyle = colours.area;
    context.globalAlpha = glow * (dwelt ? 0.26 : 0.09);
    context.fill(shape.path, "evenodd");
    context.globalAlpha = glow;
    drawOutlines(context, [shape], dwelt ? 3.5 : 2);
    if (dwelt && glow === 1) drawLabel(context, shape, colours.area, colours.card);
  }
  context.globalAlpha = 1;
}
