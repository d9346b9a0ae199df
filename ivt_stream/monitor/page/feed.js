// What the page knows of one run of one stream. Positions are in mm from the top left.

import { Heat } from "./heat.js";
import { Samples } from "./samples.js";

const SPANS_KEPT = 2000;
const NOTES_KEPT = 500;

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
  /** Markers, and other things that happen at one moment: { kind, us, message }. */
  markers = [];
  notes = [];
  /** Stays in areas: { name, us, dwellUs, endUs }. */
  visits = [];
  areas = [];
  /** Counts changes, so that nothing is drawn twice. */
  version = 0;
  /** The stream's time, as far as events tell it. */
  heardUs = -Infinity;
  #seq = -1;

  constructor(name, runId) {
    this.name = name;
    this.runId = runId;
  }

  take({ aois, gaze, events, fixation }) {
    if (aois) this.areas = aois;
    for (const batch of gaze) this.samples.add(batch);
    for (const event of events) this.#takeOnce(event);
    const growing = fixation && this.open.find(({ message }) => message.id === fixation.id);
    if (growing) {
      Object.assign(growing, { x: fixation.x_mm, y: fixation.y_mm });
      this.heardUs = Math.max(this.heardUs, fixation.start_us + fixation.duration_us);
    }
    if (aois || gaze.length || events.length) this.version += 1;
  }

  /** Final spans, then provisional ones, each of which lasts until the next begins. */
  spans(fromUs, toUs) {
    const first = this.finals.findLastIndex((span) => span.endUs < fromUs) + 1;
    const settledUs = this.finals.at(-1)?.endUs ?? -Infinity;
    const open = this.open.map((span, at) => ({
      ...span,
      us: Math.max(span.us, settledUs),
      endUs: this.open[at + 1]?.us ?? Infinity,
      provisional: true,
    }));
    return [...this.finals.slice(first), ...open].filter(
      ({ us, endUs }) => us <= toUs && us < endUs,
    );
  }

  /** Add a final span to the heat map. */
  warm({ kind, x, y, us, endUs }) {
    if (kind === "fixation" && x !== null) this.heat.add(x, y, endUs - us);
  }

  copy() {
    const { finals, open, markers, notes, visits, areas } = this;
    const lists = structuredClone({ finals, open, markers, notes, visits, areas });
    const copies = { samples: this.samples.copy(), heat: this.heat.copy() };
    return Object.assign(new Feed(this.name, this.runId), lists, copies);
  }

  /** After a reconnection the monitor sends all that it holds, which may overlap or leave a hole. */
  #takeOnce(event) {
    if (event.seq <= this.#seq) return;
    if (event.seq > this.#seq + 1) this.#forgetOpen();
    this.#seq = event.seq ?? this.#seq;
    this.heardUs = event.decided_us;
    this.#take(event);
  }

  #forgetOpen() {
    this.open = [];
    this.visits = this.visits.filter(({ endUs }) => endUs < Infinity);
  }

  #take(message) {
    const { type, x_mm: x = null, y_mm: y = null } = message;
    const [kind, step] = type.split("_");
    if (step === "end" || type === "retract") {
      this.open = this.open.filter((span) => span.message.id !== message.id);
    }
    if (step === "start") {
      append(this.open, { kind, us: message.start_us, x, y, message }, NOTES_KEPT);
      this.open.sort((a, b) => a.us - b.us);
    } else if (step === "end") {
      const span = { kind, us: message.start_us, endUs: message.end_us, x, y, message };
      append(this.finals, span, SPANS_KEPT);
      this.warm(span);
    } else if (type === "marker") {
      append(this.markers, { kind, us: message.time_us, message }, NOTES_KEPT);
    } else if (kind === "aoi") {
      this.#visit(step, message);
      append(this.notes, { kind: "area", us: message.time_us, message }, NOTES_KEPT);
    } else if (type !== "retract") {
      if (type === "events_lost") this.#forgetOpen();
      if (type === "timeline") {
        Object.assign(this, { finals: [], open: [], markers: [], notes: [], visits: [] });
      }
      append(this.notes, { kind: "note", us: message.decided_us, message }, NOTES_KEPT);
    }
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
