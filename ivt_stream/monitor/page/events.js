// The list of events, and the statistics above it.

import { Figure, arrange, byId, make, setText } from "./dom.js";
import { clockText, degrees } from "./words.js";

const ROWS = 60;

const TOTALS = [
  { label: "Fixations", value: (t) => t.fixations ?? 0 },
  { label: "Saccades", value: (t) => t.saccades ?? 0 },
  { label: "Blinks", value: (t) => t.blinks ?? 0 },
  { label: "Mean fixation", unit: "ms", value: (t) => t.fixation_us / t.fixations / 1000 },
  {
    label: "Mean saccade",
    unit: "°",
    digits: 1,
    value: (t) => t.amplitude_mdeg / t.measured / 1000,
    about: "Without saccades that touch a gap",
  },
  { label: "Gaps", value: (t) => t.gaps ?? 0, about: "Times without gaze, blinks included" },
];

const length = (us) => (us < 1e7 ? `${Math.round(us / 1000)} ms` : `${(us / 1e6).toFixed(1)} s`);
const number = (value, digits, unit) => (value === null ? "" : value.toFixed(digits) + unit);

/** For each type of message: its title, then its details. */
const WORDS = {
  fixation_start: () => ["Fixation", "provisional"],
  saccade_start: () => ["Saccade", "provisional"],
  gap_start: () => ["Gap", "provisional"],
  fixation_end: (m) => ["Fixation", length(m.duration_us), m.aois.join(", ")],
  saccade_end: (m) => [
    "Saccade",
    number(m.amplitude_deg, 1, "°"),
    number(m.peak_velocity_deg_per_sec, 0, " °/s"),
  ],
  gap_end: (m) => ["Gap", length(m.duration_us), m.cause === "no_samples" && "no samples"],
  blink_start: () => ["Blink", "provisional"],
  blink_end: (m) => ["Blink", length(m.duration_us)],
  unclassified_end: (m) => ["Unclassified", length(m.duration_us)],
  marker: (m) => ["Marker", m.text],
  aoi_enter: (m) => ["Enter", m.aoi],
  aoi_dwell: (m) => ["Dwell", m.aoi],
  aoi_exit: (m) => ["Exit", m.aoi, length(m.time_us - m.enter_us)],
  aoi_cross: (m) => ["Cross", m.aoi],
  trial_start: (m) => [`Trial ${m.trial}`, m.name],
  trial_end: (m) => [`End of trial ${m.trial}`, !m.completed && "incomplete"],
  session_start: (m) => ["Session", m.participant, m.session],
  session_end: (m) => ["End of session", m.participant],
  validation: (m) => [
    m.kind === "drift_check" ? "Drift check" : "Validation",
    degrees(m.accuracy_deg),
    m.passed ? "passed" : "failed",
  ],
  calibration: (m) => ["Calibration", m.state],
  timeline: () => ["New timeline", "the clock jumped back"],
  rate_change: (m) => ["Rate", `now ${Math.round(m.rate_hz)} Hz`],
  events_lost: (m) => ["Events lost", String(m.to_seq - m.from_seq + 1)],
};

export class EventList {
  #figures = TOTALS.map((total) => new Figure(byId("totals"), total));
  #rows = new Map();

  showTotals(totals = {}) {
    const { covered_us: us } = totals;
    setText(byId("covered"), us ? `statistics over ${clockText(us, 0)}` : "");
    TOTALS.forEach(({ value }, at) => this.#figures[at].set(value(totals)));
  }

  /** The newest entries of one `kind`, or of all, up to `untilUs`. */
  show(feed, kind, untilUs) {
    const wanted = (entry) => entry.us <= untilUs && (!kind || entry.kind === kind);
    const entries = [feed.finals, feed.open, feed.blinks, feed.notes, feed.markers]
      .flatMap((list) => list.filter(wanted).slice(-ROWS))
      .sort((a, b) => b.us - a.us || b.message.seq - a.message.seq)
      .slice(0, ROWS);
    this.#rows = new Map(entries.map((entry) => [entry, this.#rows.get(entry) ?? rowOf(entry)]));
    arrange(byId("events"), [...this.#rows.values()]);
  }
}

function rowOf({ kind, us, provisional = false, message }) {
  const [title, ...details] = WORDS[message.type]?.(message) ?? [message.type];
  const text = make("span", "", details.filter(Boolean).join(" · "));
  text.title = text.textContent;
  const row = make("li", kind, make("b", "", title), text, make("time", "", clockText(us)));
  row.classList.toggle("provisional", provisional);
  return row;
}
