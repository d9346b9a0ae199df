// The quality panel. It shows dashes rather than figures that are no longer true.

import { Figure, byId, setData, setText } from "./dom.js";
import { alarmsOf } from "./health.js";
import { percent } from "./words.js";

const SVG = "http://www.w3.org/2000/svg";

/** Half a minute of reports. */
const HISTORY = 120;

/** `range` is the least that a sparkline spans, so that a steady figure draws a steady line. */
export const METRICS = [
  {
    label: "Loss",
    key: "loss_both",
    times: 100,
    unit: "%",
    range: 25,
    alarms: ["loss", "no_face"],
    about: "Samples with neither eye",
  },
  {
    label: "Precision",
    key: "precision_deg",
    unit: "°",
    digits: 2,
    range: 0.2,
    alarms: ["noise", "fragments"],
    about: "RMS step from sample to sample, within the final fixations",
  },
  {
    label: "Distance",
    key: "distance_mm",
    times: 0.1,
    unit: "cm",
    range: 8,
    alarms: ["too_near", "too_far"],
    assumedKey: "distance_assumed",
    about: "From the eyes to the screen",
  },
  {
    label: "Rate",
    key: "rate_hz",
    unit: "Hz",
    range: 30,
    alarms: ["rate"],
    about: "Samples a second, as measured",
  },
  {
    label: "Lag",
    key: "lag_ms",
    unit: "ms",
    digits: 1,
    range: 20,
    alarms: ["lag"],
    about: "How far the service is behind the samples",
  },
];

/** Returns what was measured, which is NaN for a value that is only assumed. */
export function showMetric(figure, { key, times = 1, assumedKey }, quality) {
  const [value, assumed] = [(quality?.[key] ?? NaN) * times, quality?.[assumedKey]];
  figure.set(value, assumed ? "assumed" : "");
  figure.element.classList.toggle("assumed", Boolean(assumed));
  return assumed ? NaN : value;
}

export class QualityPanel {
  #reportUs = null;
  #rows = METRICS.map((metric) => {
    const figure = new Figure(byId("metrics"), metric);
    const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
    svg.setAttribute("viewBox", `0 0 ${HISTORY} 100`);
    svg.setAttribute("preserveAspectRatio", "none");
    svg.setAttribute("aria-hidden", "true");
    figure.element.appendChild(svg).append(path);
    return { metric, figure, path, history: [] };
  });

  constructor() {
    for (const side of ["left", "right"])
      byId(`eye-${side}`).append(byId("eye").content.cloneNode(true));
  }

  clear() {
    for (const row of this.#rows) row.history = [];
  }

  update(stream, live) {
    const quality = live ? stream.quality : null;
    if (quality?.sent_unix_us === this.#reportUs) return;
    this.#reportUs = quality?.sent_unix_us;
    setText(byId("window"), quality ? `last ${quality.window_ms / 1000} s` : "");
    const alarms = quality ? alarmsOf(stream).map(({ name }) => name) : [];
    for (const side of ["left", "right"]) showEye(side, quality, alarms);
    for (const { metric, figure, path, history } of this.#rows) {
      const value = showMetric(figure, metric, quality);
      figure.element.classList.toggle(
        "wrong",
        alarms.some((name) => metric.alarms.includes(name)),
      );
      if (history.push(value) > HISTORY) history.shift();
      path.setAttribute("d", quality ? sparkline(history, metric.range) : "");
    }
  }
}

function showEye(side, quality, alarms) {
  const eye = byId(`eye-${side}`);
  const states = { both: "tracked", [side]: "tracked", blink: "blink" };
  const state = quality ? (states[quality.tracking] ?? "lost") : "";
  const loss = quality?.[`loss_${side}`] ?? NaN;
  setData(eye, "state", state);
  eye.classList.toggle("wrong", alarms.includes("loss") || alarms.includes(`${side}_eye`));
  setText(eye.querySelector("strong"), percent(1 - loss));
  setText(eye.querySelector(".hint"), { lost: "lost now", "": "no data" }[state] ?? "tracked");
}

function sparkline(history, range) {
  const known = history.filter(Number.isFinite);
  const [least, most] = [Math.min(...known), Math.max(...known)];
  const height = Math.max(most - least, range);
  const floor = Math.max((least + most - height) / 2, Math.min(least, 0));
  return history
    .map((value, at) => {
      if (!Number.isFinite(value)) return "";
      const x = ((at + 1) * HISTORY) / Math.max(history.length, HISTORY / 4);
      const y = 100 - (100 * (value - floor)) / height;
      return `${Number.isFinite(history[at - 1]) ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`;
    })
    .join("");
}
