"use strict";

// Users' text enters the page only as text nodes and attribute values, never as markup.

const TRIALS_ON_A_PAGE = 24;
// With more than this, names of areas and numbers of fixations would hide the picture.
const MOST_LABELS = 60;

const byId = (id) => document.getElementById(id);
const rows = [...byId("quality").tBodies[0].rows];
let session = null;
let firstShown = 0;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const fixed = (value, digits, unit) => (value === null ? "–" : value.toFixed(digits) + unit);
const percent = (share) => fixed(share === null ? null : 100 * share, 1, " %");

// Left, top, width and height. Without the screen's size, the fixations say how much to show.
function viewOf(screen, trials) {
  if (screen[0] && screen[1]) return [0, 0, ...screen];
  const reach = (axis) => {
    const values = trials.flatMap((trial) => trial.fixations.map((fixation) => fixation[axis]));
    values.sort((a, b) => a - b);
    return Math.max(100, 1.1 * (values[Math.floor(0.99 * values.length)] ?? 0));
  };
  return [0, 0, reach(0), reach(1)];
}

function card(marks, title, warning, lines) {
  const [x, y, width, height] = session.view;
  const margin = width / 40;
  const viewBox = [x - margin, y - margin, width + 2 * margin, height + 2 * margin].join(" ");
  const picture = svg("svg", { viewBox, role: "img", "aria-label": title },
    svg("rect", { class: "screen", x, y, width, height }), marks);
  const caption = html("figcaption", {},
    html("strong", { title }, warning && html("span", { class: "bad" }, `${warning} · `), title),
    lines.filter(Boolean).map((line) => html("span", { class: "hint", title: line }, line)));
  const figure = html("figure", {}, picture, caption);
  picture.addEventListener("click", () => {
    figure.classList.toggle("large");
    figure.scrollIntoView({ block: "nearest" });
  });
  return figure;
}

function validationCard(validation, index) {
  const [, , width, height] = session.view;
  const size = width / 70;
  const marks = validation.points.map((point) => {
    const [x, y] = [point.x * width, point.y * height];
    const bad = !point.enough_data || point.accuracy_deg > validation.limit_deg ? " bad" : "";
    const label = point.enough_data ? fixed(point.accuracy_deg, 2, "°") : "too little data";
    const gaze = point.gaze_x === null ? null : [point.gaze_x * width, point.gaze_y * height];
    return [
      svg("circle", { class: `target${bad}`, cx: x, cy: y, r: size }),
      gaze && svg("polyline", { class: "path", points: [x, y, ...gaze].join(" ") }),
      gaze && svg("circle", { class: "fixation", cx: gaze[0], cy: gaze[1], r: 0.6 * size }),
      svg("text", { class: `error${bad}`, x, y: y + (point.y > 0.5 ? -2 : 3.4) * size,
        "font-size": 2.2 * size }, label),
    ];
  });
  const kind = validation.kind === "validation" ? "Validation" : "Drift check";
  const next = session.trials.find((trial) => trial.row.start_us >= validation.time_us);
  const title = `${kind} ${index + 1}${next ? `, before trial ${next.row.trial}` : ""}`;
  return card(marks, title, validation.passed ? "" : "Failed", [
    `Accuracy ${fixed(validation.accuracy_deg, 2, "°")}, with a limit of ${validation.limit_deg}°`,
    `Precision ${fixed(validation.precision_deg, 3, "°")} · loss ${percent(validation.loss)}`,
  ]);
}

function areaMarks([number, dwellMs], named) {
  const { name, shape, x, y, width, height, radius, points, path } = session.outlines[number];
  const [tag, place, corner] = {
    rectangle: () => ["rect", { x, y, width, height }, [x, y]],
    circle: () => ["circle", { cx: x, cy: y, r: radius }, [x - radius, y - radius]],
    polygon: () => ["polygon", { points: points.join(" ") }, points[0]],
  }[shape]();
  const size = session.view[2] / 40;
  return [
    svg(tag, { class: dwellMs ? "area seen" : "area", ...place },
      svg("title", {}, `${name}: ${dwellMs} ms`)),
    path && svg("polyline", { class: "moved", points: path.join(" ") }),
    named && svg("text", { class: "name", x: Math.max(corner[0], 0),
      y: Math.max(corner[1] - size / 4, size), "font-size": size }, name),
  ];
}

function trialCard({ row, name, variables, areas, fixations }) {
  const size = session.view[2] / 70;
  const few = fixations.length <= MOST_LABELS;
  const radius = (ms) => size * Math.min(3, Math.sqrt(ms / 250)) * (few ? 1 : 0.4);
  const marks = [
    areas.map((area) => areaMarks(area, areas.length <= MOST_LABELS / 4)),
    svg("polyline", { class: "path", points: fixations.map(([x, y]) => [x, y]).join(" ") }),
    fixations.map(([cx, cy, ms], index) =>
      svg("circle", { class: index ? "fixation" : "fixation first", cx, cy, r: radius(ms) },
        svg("title", {}, `Fixation ${index + 1}: ${ms} ms`))),
    few && fixations.map(([x, y], index) =>
      svg("text", { class: "order", x, y, "font-size": size }, `${index + 1}`)),
  ].flat();
  return card(marks, `${row.trial}. ${name}`, row.completed ? "" : "Incomplete", [
    `${fixed(row.duration_ms / 1000, 1, " s")} · fixations ${row.fixation_count} · ` +
      `loss ${percent(row.loss)}`,
    describe(variables),
  ]);
}

function describe(variables) {
  return Object.entries(variables).map(([key, value]) => `${key}=${value ?? ""}`).join(", ");
}

function showTrials(first) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const found = session.trials.filter(({ row, name, variables }) =>
    `${row.trial}` === wanted ||
    `${name} ${describe(variables)} ${row.completed ? "" : "incomplete"}`
      .toLowerCase().includes(wanted));
  const shown = found.slice(first, first + TRIALS_ON_A_PAGE);
  firstShown = first;
  byId("trials").replaceChildren(...shown.map(trialCard));
  byId("shown").textContent = shown.length
    ? `${first + 1} to ${first + shown.length} of ${found.length}` : "No trial";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + shown.length >= found.length;
}

function showSession(number) {
  session = JSON.parse(byId(`s${number}`).textContent);
  session.view = viewOf(session.screen, session.trials);
  byId("chosen").value = number;
  byId("source").textContent = rows[number].dataset.source;
  rows.forEach((row, index) => row.classList.toggle("chosen", index === number));

  const full = session.validations.filter((each) => each.kind === "validation");
  const checks = session.validations.filter((each) => each.kind !== "validation");
  byId("validation-hint").textContent = session.validations.length
    ? "Rings are the targets, and dots are where gaze rested."
    : "This recording has none.";
  byId("validations").replaceChildren(...full.map(validationCard));
  byId("drift-checks").replaceChildren(...checks.map(validationCard));
  byId("drift").hidden = !checks.length;
  byId("drift").firstChild.textContent =
    `Drift checks: ${checks.length}, of which ${checks.filter((each) => !each.passed).length} failed`;
  showTrials(0);
}

function sortBy(heading) {
  const isText = heading.classList.contains("text");
  // The worst numbers are the largest, so they come first.
  const order = heading.getAttribute("aria-sort");
  const descending = order ? order === "ascending" : !isText;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => (text(row) === "–" ? -1 : Number(text(row)));
  const compare = (a, b) =>
    isText ? text(a).localeCompare(text(b), "en", { numeric: true }) : number(a) - number(b);
  const sorted = [...rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b)));
  byId("quality").tBodies[0].append(...sorted);
}

rows.forEach((row, number) => {
  const name = [row.cells[0].textContent, row.cells[1].textContent].filter(Boolean).join(", ");
  byId("chosen").append(html("option", { value: number }, name));
  row.addEventListener("click", () => showSession(number));
});
for (const heading of byId("quality").tHead.rows[0].cells) {
  heading.addEventListener("click", () => sortBy(heading));
}
byId("chosen").addEventListener("change", (event) => showSession(Number(event.target.value)));
byId("filter").addEventListener("input", () => showTrials(0));
byId("previous").addEventListener("click", () => showTrials(firstShown - TRIALS_ON_A_PAGE));
byId("next").addEventListener("click", () => showTrials(firstShown + TRIALS_ON_A_PAGE));
showSession(0);
