// The page's connection to the monitor. It asks for one frame at a time.

const RETRY_MS = 500;
const TRUST_MS = 2000;
const GIVE_UP_MS = 6000;

const address = (path) => new URL(path + location.search, location.href);

export class Link {
  /** The stream whose gaze and events are wanted, or null. */
  watch = null;
  /** Why the monitor turned this page away, if it said. */
  refusal = "";
  #socket = null;
  #onFrame;
  #askedMs = 0;
  #currentMs = performance.now();

  constructor(onFrame) {
    this.#onFrame = onFrame;
    this.#connect();
    setInterval(() => {
      if (this.#socket && performance.now() - this.#askedMs > GIVE_UP_MS) this.#drop();
    }, 1000);
  }

  /** A frame is at least as new as the question that it answers, however late it arrives. */
  get current() {
    return performance.now() - this.#currentMs < TRUST_MS;
  }

  #connect() {
    const url = address("live");
    url.protocol = url.protocol.replace("http", "ws");
    this.#askedMs = performance.now();
    this.#socket = Object.assign(new WebSocket(url), {
      onopen: () => this.#ask(),
      onclose: ({ reason }) => this.#drop(reason),
      onmessage: ({ data }) => {
        this.#currentMs = this.#askedMs;
        this.refusal = "";
        this.#ask();
        this.#onFrame(JSON.parse(data));
      },
    });
  }

  #ask() {
    this.#askedMs = performance.now();
    this.#socket.send(JSON.stringify({ watch: this.watch, hidden: document.hidden }));
  }

  #drop(reason = "") {
    Object.assign(this.#socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.#socket = null;
    this.#currentMs = -Infinity;
    this.refusal = reason;
    setTimeout(() => this.#connect(), RETRY_MS);
  }
}

/** Resolves to null once the service has accepted the marker, or else to the reason. */
export async function sendMarker(stream, text) {
  try {
    const response = await fetch(address("mark"), {
      method: "POST",
      body: JSON.stringify({ stream, text }),
      signal: AbortSignal.timeout(15000),
    });
    return response.ok ? (await response.json()).error : await response.text();
  } catch {
    return "the monitor does not answer";
  }
}
