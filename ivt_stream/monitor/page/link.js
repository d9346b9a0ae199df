// A page's connection to the monitor. It asks for one frame at a time.

import { address, askForToken, tokenIsRefused } from "./token.js";

const RETRY_MS = 500;
const TRUST_MS = 2000;
const GIVE_UP_MS = 6000;
const COMMAND_MS = 40000;

export class Link {
  /** Why the monitor turned this page away, if it said. */
  refusal = "";
  #page;
  #socket = null;
  #tokenWorked = false;
  #askedMs = 0;
  #currentMs = performance.now();

  /** `page` has the `path` and `query` to connect to, `question()` and `takeFrame(frame)`. */
  constructor(page) {
    this.#page = page;
    this.#connect();
    setInterval(() => {
      if (this.#socket && performance.now() - this.#askedMs > GIVE_UP_MS) this.#drop();
    }, 1000);
  }

  /** A frame is at least as new as the question that it answers, however late it arrives. */
  get current() {
    return performance.now() - this.#currentMs < TRUST_MS;
  }

  /** Whether the monitor has not been given up, even if it is slow. */
  get connected() {
    return this.#currentMs > -Infinity;
  }

  async #connect() {
    while (await tokenIsRefused()) {
      await askForToken(this.#tokenWorked);
      this.#tokenWorked = false;
      this.#currentMs = performance.now();
    }
    const url = address(this.#page.path, this.#page.query);
    url.protocol = url.protocol.replace("http", "ws");
    this.#askedMs = performance.now();
    this.#socket = Object.assign(new WebSocket(url), {
      onopen: () => this.#ask(),
      onclose: ({ reason }) => this.#drop(reason),
      onmessage: ({ data }) => {
        this.#currentMs = this.#askedMs;
        this.#tokenWorked = true;
        this.refusal = "";
        this.#ask();
        this.#page.takeFrame(JSON.parse(data));
      },
    });
  }

  #ask() {
    this.#askedMs = performance.now();
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    this.#socket.send(JSON.stringify(this.#page.question()));
  }

  #drop(reason = "") {
    Object.assign(this.#socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.#socket = null;
    this.#currentMs = -Infinity;
    this.refusal = reason;
    setTimeout(() => this.#connect(), RETRY_MS);
  }
}

/**
 * Have one run of a stream do something. Resolves to { state, error, time_us, result }, where
 * `state` is "accepted", "refused", or "unanswered" if it is not known which.
 */
export async function command(name, { name: stream, run_id }, fields = {}) {
  try {
    const response = await fetch(address("control"), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ command: name, stream, run_id, ...fields }),
      signal: AbortSignal.timeout(COMMAND_MS),
    });
    if (response.ok) return await response.json();
    // An earlier attempt may have been obeyed before the token changed.
    const state = response.status === 401 || response.status >= 500 ? "unanswered" : "refused";
    return { state, error: await response.text() };
  } catch {
    return { state: "unanswered", error: "the monitor does not answer" };
  }
}
