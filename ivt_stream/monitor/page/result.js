// The result of a calibration or a validation: as a plot, as rows and in words.

import { circle, colours, font, line, tag } from "./canvas.js";
import { make } from "./dom.js";
import { degrees, percent } from "./words.js";

/** A calibration has no limit of its own, so its points are held to a validation's usual one. */
const USUAL_LIMIT_DEG = 1;

const isValidation = (result) => result.type === "validation";

const hasData = (point) => point.enough_data ?? point.left_samples + point.right_samples > 0;

export const isPoor = (point, result) =>
  !hasData(point) || point.accuracy_deg > (result.limit_deg ?? USUAL_LIMIT_DEG);

const errorText = (point) => (hasData(point) ? degrees(point.accuracy_deg) : "too little data");

export function resultText(result) {
  if (!isValidation(result)) {
    if (!result.applied) return "The tracker could not compute a calibration from these points.";
    const poor = result.points.filter((point) => isPoor(point, result)).length;
    return `The tracker computed a calibration. Poor points: ${poor} of ${result.points.length}.`;
  }
  const { passed, accuracy_deg: accuracy, left, right } = result;
  return (
    `${passed ? "Passed" : "Failed"}. Accuracy ${degrees(accuracy)} (left eye ` +
    `${degrees(left.accuracy_deg)}, right eye ${degrees(right.accuracy_deg)}, limit ` +
    `${degrees(result.limit_deg)}), precision ${degrees(result.precision_deg)}, ` +
    `loss ${percent(result.loss)}.`
  );
}

/** One for each point, with a box to have it redone. Those of poor points are ticked. */
export function choicesOf(result) {
  return result.points.map((point, at) => {
    const poor = isPoor(point, result);
    const box = Object.assign(make("input"), { type: "checkbox", checked: poor });
    return make("label", poor ? "wrong" : "", box, `${at + 1}: ${errorText(point)}`);
  });
}

/** Where gaze fell: both eyes together for a validation, and each eye for a calibration. */
function gazeOf(point) {
  const places = [
    [point.gaze_x, point.gaze_y, colours.ink],
    [point.left_x, point.left_y, colours.fixation],
    [point.right_x, point.right_y, colours.saccade],
  ];
  return places.filter(([x]) => Number.isFinite(x));
}

export const onCanvas = (box, x, y) => [box.left + x * box.width, box.top + y * box.height];

export function drawTarget(context, x, y, colour) {
  Object.assign(context, { strokeStyle: colour, lineWidth: 2 });
  circle(context, x, y, 10);
  context.stroke();
}

/** `redone` says for each point whether it is ticked. */
export function drawResult(context, box, result, redone) {
  result.points.forEach((point, at) => {
    const [x, y] = onCanvas(box, point.x, point.y);
    const colour = isPoor(point, result) ? colours.bad : colours.good;
    if (redone[at]) {
      Object.assign(context, { fillStyle: colour, globalAlpha: 0.2 });
      circle(context, x, y, 20);
      context.fill();
      context.globalAlpha = 1;
    }
    drawTarget(context, x, y, colour);
    const style = { fill: colours.well, ink: colour, from: box.left, to: box.right, centred: true };
    tag(context, `${at + 1}: ${errorText(point)}`, x, y + (point.y > 0.85 ? -24 : 24), style);
    for (const [gazeX, gazeY, ink] of gazeOf(point)) {
      Object.assign(context, { strokeStyle: ink, fillStyle: ink, lineWidth: 1.5 });
      line(context, x, y, ...onCanvas(box, gazeX, gazeY));
      circle(context, ...onCanvas(box, gazeX, gazeY), 3.5);
      context.fill();
    }
  });
  if (isValidation(result)) return;
  Object.assign(context, { font: font(11.5, 600), textAlign: "right" });
  context.fillStyle = colours.fixation;
  context.fillText("● left eye", box.left + 0.3 * box.width - 5, box.bottom - 10);
  Object.assign(context, { fillStyle: colours.saccade, textAlign: "left" });
  context.fillText("● right eye", box.left + 0.3 * box.width + 5, box.bottom - 10);
}
