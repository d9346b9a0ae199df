// The participant's screen: its size, its place on a canvas, and the marks that both views draw.

import { TURN, circle, colours, line } from "./canvas.js";

/** The size in mm. If the stream does not tell it, a 16:9 frame that holds `reach` stands in. */
export function extentOf(info, reach = 0) {
  const {
    width_mm: width,
    height_mm: height,
    width_px: across,
    height_px: down,
  } = info?.screen ?? {};
  if (width > 0 && height > 0) return { width, height, across, down, known: true };
  const guess = Math.min(Math.max(Math.ceil(reach / 80) * 80, 560), 1280);
  return { width: guess, height: (guess * 9) / 16, known: false };
}

/** The largest box of the screen's proportions in the middle of a layer. */
export function place(extent, layer) {
  const scale = Math.min((layer.width - 2) / extent.width, (layer.height - 2) / extent.height);
  const [width, height] = [extent.width * scale, extent.height * scale];
  const left = Math.round((layer.width - width) / 2);
  const top = Math.round((layer.height - height) / 2);
  const [x, y] = [(mm) => left + mm * scale, (mm) => top + mm * scale];
  return { left, top, width, height, right: left + width, bottom: top + height, scale, x, y };
}

export function clipTo(context, { left, top, width, height }) {
  context.beginPath();
  context.roundRect(left, top, width, height, 8);
  context.clip();
}

export function drawScreen(context, box, known) {
  const { left, top, width, height, right, bottom } = box;
  context.beginPath();
  context.roundRect(left, top, width, height, 8);
  context.fillStyle = colours.well;
  context.fill();
  context.strokeStyle = colours.edge;
  context.lineWidth = 2;
  context.setLineDash(known ? [] : [6, 6]);
  context.stroke();
  context.fill();
  context.setLineDash([]);
  context.strokeStyle = colours.line;
  context.lineWidth = 1;
  context.globalAlpha = 0.6;
  for (const part of known ? [0.25, 0.5, 0.75] : []) {
    const [x, y] = [left + part * width, top + part * height].map((v) => Math.round(v) + 0.5);
    line(context, x, top, x, bottom);
    line(context, left, y, right, y);
  }
  context.globalAlpha = 1;
}

/** A dot, or an arrow at the edge for gaze beyond the screen. */
export function drawGaze(context, box, xMm, yMm, radius) {
  const [x, y] = [box.x(xMm), box.y(yMm)];
  context.save();
  context.fillStyle = colours.ink;
  context.strokeStyle = colours.well;
  context.lineWidth = 4;
  if (x >= box.left && x <= box.right && y >= box.top && y <= box.bottom) {
    circle(context, x, y, radius);
  } else {
    const inset = 2.2 * radius;
    const nearX = Math.min(Math.max(x, box.left + inset), box.right - inset);
    const nearY = Math.min(Math.max(y, box.top + inset), box.bottom - inset);
    const angle = Math.atan2(y - nearY, x - nearX);
    context.beginPath();
    for (const turn of [0, 0.38, -0.38]) {
      const corner = angle + turn * TURN;
      context.lineTo(nearX + 2 * radius * Math.cos(corner), nearY + 2 * radius * Math.sin(corner));
    }
    context.closePath();
  }
  context.stroke();
  context.fill();
  context.restore();
}
