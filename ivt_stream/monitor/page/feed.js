// What the page knows of one run of one stream. Positions are in mm from the top left.

import { Heat } from "./heat.js";
import { Samples } from "./samples.js";

/** How far a pause can go back. */
export const HISTORY_US = 90e6;

const SPANS_KEPT = 2000;
const NOTES_KEPT = 500;

/** Enough for ten areas that move on every frame. Beyond it the oldest are not drawn. */
const OUTLINES_KEPT = 60000;

const TIMELINE_KINDS = ["fixation", "saccade", "gap", "unclassified"];

function append(list, item, most) {
  list.push(item);
  if (list.length > most) list.shift();
}

export class Feed {
  samples = new Samples();
  heat = new Heat();
  /** Fixations, saccades, gaps and the rest: { kind, us, endUs, x, y, message }, in time order. */
  finals = [];
  /** The same for starts that are neither ended nor retracted yet. They have no `endUs`. */
  open = [];
  /** The same for blinks, which lie over those. Only the last can be provisional. */
  blinks = [];
  /** What happens at one moment: { kind, us, message }. Markers also have their flag's `label`. */
  markers = [];
  notes = [];
  /** Stays in areas: { name, us, dwellUs, endUs }. */
  visits = [];
  /** The areas from each change on: { us, outlines }, in time order. */
  areas = [];
  /** The session's trials by their number. A change makes a new map. */
  trials = new Map();
  /** Where the participant's eyes are now, or null. */
  head = null;
  /** Counts changes, so that nothing is drawn twice. */
  version = 0;
  /** The stream's time, as far as events tell it. */
  heardUs = -Infinity;
  #seq = -1;
  #heatFromUs = -Infinity;

  constructor(name, runId) {
    this.name = name;
    this.runId = runId;
  }

  take({ gaze, events, areas, trials, fixation, head }) {
    this.head = head;
    for (const batch of gaze) this.samples.add(batch);
    for (const event of events) this.#takeOnce(event);
    if (areas.length) this.#takeAreas(areas);
    if (trials) {
      const before = trials.afresh ? [] : this.trials;
      this.trials = new Map([...before, ...trials.rows.map((row) => [row.trial, row])]);
    }
    const growing = fixation && this.open.find(({ message }) => message.id === fixation.id);
    if (growing) {
      Object.assign(growing, { x: fixation.x_mm, y: fixation.y_mm });
      this.heardUs = Math.max(this.heardUs, fixation.start_us + fixation.duration_us);
    }
    if (areas.length || gaze.length || events.length) this.version += 1;
  }

  /** The areas that held at a time, or undefined if they are not known. */
  outlinesAt(atUs) {
    return this.areas.findLast(({ us }) => us <= atUs)?.outlines;
  }

  /** Final spans, then provisional ones, each of which lasts until the next begins. */
  spans(fromUs, toUs) {
    const first = this.finals.findLastIndex((span) => span.endUs < fromUs) + 1;
    const settledUs = this.finals.at(-1)?.endUs ?? -Infinity;
    const open = this.open.map((span, at) => ({
      ...span,
      us: Math.max(span.us, settledUs),
      endUs: this.open[at + 1]?.us ?? Infinity,
    }));
    return [...this.finals.slice(first), ...open].filter(
      ({ us, endUs }) => us <= toUs && us < endUs,
    );
  }

  /** Add a final span to the heat map, unless it is an earlier participant's. */
  warm({ kind, x, y, us, endUs }) {
    if (kind !== "fixation" || x === null || endUs <= this.#heatFromUs) return;
    this.heat.add(x, y, endUs - us);
  }

  copy() {
    const { finals, open, blinks, markers, notes, visits, areas, trials } = this;
    const lists = structuredClone({ finals, open, blinks, markers, notes, visits });
    const copies = { samples: this.samples.copy(), heat: this.heat.copy(), areas: [...areas] };
    return Object.assign(new Feed(this.name, this.runId), lists, copies, { trials });
  }

  /** A change that goes back in time replaces those after it. */
  #takeAreas(changes) {
    for (const [timeUs, outlines] of changes) {
      const us = timeUs ?? -Infinity;
      while (this.areas.at(-1)?.us >= us) this.areas.pop();
      this.areas.push({ us, outlines });
    }
    const oldestUs = this.areas.at(-1).us - HISTORY_US;
    let [first, count] = [this.areas.length - 1, 0];
    while (first > 0 && this.areas[first].us > oldestUs && count < OUTLINES_KEPT) {
      count += this.areas[first--].outlines.length + 1;
    }
    this.areas.splice(0, first);
  }

  /** On reconnecting, the monitor sends all that it holds, which may overlap or leave a hole. */
  #takeOnce(event) {
    if (event.seq <= this.#seq) return;
    if (event.seq > this.#seq + 1) this.#forgetOpen();
    this.#seq = event.seq ?? this.#seq;
    this.heardUs = event.decided_us;
    this.#take(event);
  }

  #forgetOpen() {
    this.open = [];
    this.blinks = this.blinks.filter(({ provisional }) => !provisional);
    this.visits = this.visits.filter(({ endUs }) => endUs < Infinity);
  }

  #take(message) {
    const { type, time_us: us = message.decided_us } = message;
    const [kind, step] = type.split("_");
    if (TIMELINE_KINDS.includes(kind) || kind === "blink") {
      this.#takeSpan(kind, step, message);
    } else if (type === "retract") {
      this.#close(message.id);
    } else if (type === "marker") {
      append(this.markers, { kind, us, label: message.text, message }, NOTES_KEPT);
    } else if (type === "trial_start") {
      const label = `Trial ${message.trial}`;
      append(this.markers, { kind, us, label, message }, NOTES_KEPT);
    } else if (kind === "aoi") {
      if (step !== "cross") this.#visit(step, message);
      append(this.notes, { kind: "area", us, message }, NOTES_KEPT);
    } else {
      if (type === "events_lost") this.#forgetOpen();
      if (type === "timeline") this.#startTimeline();
      if (type === "session_start") this.#startSession(us);
      append(this.notes, { kind: kind === "trial" ? kind : "note", us, message }, NOTES_KEPT);
    }
  }

  #takeSpan(kind, step, message) {
    const { start_us: us, end_us: endUs, x_mm: x = null, y_mm: y = null } = message;
    const span = { kind, us, endUs, x, y, provisional: step === "start", message };
    if (kind === "blink") {
      if (this.blinks.at(-1)?.provisional) this.blinks.pop();
      append(this.blinks, span, NOTES_KEPT);
    } else if (span.provisional) {
      append(this.open, span, NOTES_KEPT);
      this.open.sort((a, b) => a.us - b.us);
    } else {
      this.#close(message.id);
      append(this.finals, span, SPANS_KEPT);
      this.warm(span);
    }
  }

  #close(id) {
    this.open = this.open.filter(({ message }) => message.id !== id);
    const blink = this.blinks.at(-1);
    if (blink?.provisional && blink.message.id === id) this.blinks.pop();
  }

  #startTimeline() {
    Object.assign(this, { finals: [], open: [], blinks: [], markers: [], notes: [], visits: [] });
    this.areas = this.areas.slice(-1).map(({ outlines }) => ({ us: -Infinity, outlines }));
    this.#heatFromUs = -Infinity;
  }

  #startSession(us) {
    this.#heatFromUs = us;
    this.heat.clear();
  }

  #visit(step, { aoi: name, enter_us: us, time_us: nowUs }) {
    let visit = this.visits.findLast((each) => each.name === name && each.endUs === Infinity);
    if (!visit) {
      visit = { name, us, dwellUs: Infinity, endUs: Infinity };
      append(this.visits, visit, SPANS_KEPT);
    }
    if (step === "dwell") visit.dwellUs = nowUs;
    if (step === "exit") visit.endUs = nowUs;
  }
}
