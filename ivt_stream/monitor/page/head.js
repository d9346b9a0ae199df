// The guide for seating a participant. It is drawn as a mirror, which is how they move by it.

import { TURN, circle } from "./canvas.js";

/** How far from the middle of the track box, as a share of its size, is still good. */
const TOLERANCE = 0.12;

/** For x, y and z: what to do when the value is too low, and when it is too high. */
const ADVICE = [
  ["to the left", "to the right"],
  ["down", "up"],
  ["back", "closer"],
];

function middleOf(head) {
  const eyes = [head?.left, head?.right].filter(Boolean);
  if (!eyes.length) return null;
  return [0, 1, 2].map((axis) => eyes.reduce((sum, eye) => sum + eye[axis], 0) / eyes.length);
}

/** What the participant should do, in their own left and right. */
export function judgeSeat(head) {
  if (!head) return { good: false, advice: "No head position is coming in" };
  const middle = middleOf(head);
  if (!middle) return { good: false, advice: "The tracker sees no eyes" };
  if (!head.left || !head.right) {
    return { good: false, advice: `The tracker sees only the ${head.left ? "left" : "right"} eye` };
  }
  const moves = middle.flatMap((value, axis) =>
    Math.abs(value - 0.5) > TOLERANCE ? [ADVICE[axis][Number(value > 0.5)]] : [],
  );
  return { good: !moves.length, advice: moves.length ? `Move ${moves.join(", ")}` : "Well seated" };
}

/** The head should fill the dashed ring. It is larger when it is too near. */
export function drawHead(context, { width, height }, head, { ring, good, bad }) {
  const radius = 0.27 * Math.min(width, height);
  const onCanvas = ([x, y]) => [
    width / 2 + (0.5 - x) * 4 * radius,
    height / 2 + (y - 0.5) * 4 * radius,
  ];
  Object.assign(context, { strokeStyle: ring, lineWidth: 2 });
  context.setLineDash([7, 6]);
  circle(context, width / 2, height / 2, radius);
  context.stroke();
  context.setLineDash([]);
  const middle = middleOf(head);
  if (!middle) return;
  const [x, y] = onCanvas(middle);
  const size = radius * Math.min(Math.max(1.5 - middle[2], 0.3), 1.7);
  context.strokeStyle = context.fillStyle = judgeSeat(head).good ? good : bad;
  context.lineWidth = 3;
  circle(context, x, y, size);
  context.stroke();
  context.globalAlpha = 0.15;
  context.fill();
  context.globalAlpha = 1;
  [head.left, head.right].forEach((eye, at) => {
    context.beginPath();
    const eyeX = x + (at ? 0.38 : -0.38) * size;
    context.ellipse(eyeX, y - 0.15 * size, 0.14 * size, (eye ? 0.14 : 0.015) * size, 0, 0, TURN);
    context.fill();
  });
}
