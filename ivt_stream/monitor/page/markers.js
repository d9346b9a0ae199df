// The box for markers. A marker is sent under one id until its run answers, so the service takes
// it once, and what the page says of it is what the service said.

import { arrange, byId, make, setText } from "./dom.js";
import { hasEnded } from "./health.js";
import { command } from "./link.js";
import { clockText } from "./words.js";

const MAX_CHARACTERS = 1000;
const MAX_WAITING = 20;
const RETRY_MS = 500;

const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class MarkerBox {
  #box = byId("mark-text");
  #name = null;
  #streams = [];
  /** By stream: what was typed for it and not sent. */
  #drafts = new Map();
  /** Those that are on their way, and what came of each stream's latest ones. */
  #markers = [];

  constructor() {
    byId("mark").onsubmit = (event) => {
      event.preventDefault();
      this.#submit();
    };
    addEventListener("beforeunload", (event) => {
      if (this.#markers.some(({ waiting }) => waiting)) event.preventDefault();
    });
  }

  /** Turn to another stream, or to none. */
  open(name) {
    this.#drafts.set(this.#name, this.#box.value);
    this.#name = name;
    this.#box.value = this.#drafts.get(name) ?? "";
    this.#list();
  }

  update(streams) {
    this.#streams = streams;
  }

  #stream(name) {
    return this.#streams.find((stream) => stream.name === name);
  }

  #submit() {
    const [name, text] = [this.#name, this.#box.value.trim()];
    this.#markers = this.#markers.filter((marker) => marker.waiting || marker.name !== name);
    const waiting = this.#markers.filter((marker) => marker.name === name);
    this.#box.value = "";
    // To send an unconfirmed marker again is to insist on it, and not to ask for a second one.
    if (!waiting.some((marker) => marker.overdue && marker.text === text)) {
      const marker = { name, text, waiting: true, overdue: false, line: make("li") };
      this.#markers.push(marker);
      const obstacle = this.#obstacle(marker, waiting.length);
      if (obstacle) this.#fail(marker, `Not sent: ${obstacle}`);
      else this.#deliver(marker);
    }
    this.#list();
  }

  #obstacle({ name, text }, waitingCount) {
    const stream = this.#stream(name);
    if (!text) return "a marker needs some text";
    if ([...text].length > MAX_CHARACTERS) return `the limit is ${MAX_CHARACTERS} characters`;
    if (!stream || hasEnded(stream)) return "the service is not running";
    if (waitingCount >= MAX_WAITING) return `${MAX_WAITING} markers are still waiting`;
    return null;
  }

  async #deliver(marker) {
    const { name, text, line } = marker;
    const [run, request_id, typedMs] = [this.#stream(name), newId(), Date.now()];
    setText(line, `Sending “${text}”…`);
    const overdue = setTimeout(() => {
      marker.overdue = true;
      line.className = "wrong";
      setText(line, `No answer yet for “${text}”. The page keeps trying.`);
    }, 1000);
    let [outcome, time_us] = [null, null];
    do {
      if (outcome) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      const waited_ms = Math.max(Date.now() - typedMs, 0);
      outcome = await command("marker", run, { text, request_id, waited_ms, time_us });
      time_us ??= outcome.time_us;
    } while (outcome.state === "unanswered" && this.#mayAnswer(run));
    clearTimeout(overdue);
    if (outcome.state === "accepted") {
      marker.waiting = false;
      line.className = "";
      setText(line, `Sent: “${text}” is at ${clockText(outcome.time_us)}`);
    } else if (outcome.state === "refused") {
      this.#fail(marker, `Not placed: ${outcome.error}`);
    } else {
      this.#fail(marker, `Not confirmed: the run ended before it answered “${text}”`);
    }
  }

  /** A service that is offline may only have lost the broker, and can come back. */
  #mayAnswer({ name, run_id }) {
    const now = this.#stream(name);
    return !now || (now.run_id === run_id && now.status?.state !== "finished");
  }

  /** The text goes back to its own stream's box, unless another is being typed there. */
  #fail(marker, why) {
    const { name, text, line } = marker;
    marker.waiting = false;
    line.className = "wrong";
    setText(line, why);
    if (name === this.#name) this.#box.value ||= text;
    else this.#drafts.set(name, this.#drafts.get(name) || text);
  }

  #list() {
    const lines = this.#markers.filter(({ name }) => name === this.#name).map(({ line }) => line);
    arrange(byId("mark-result"), lines);
  }
}
