// The view of one stream: its panels, its pause, and the controls that belong to them.

import { byId, setText, show } from "./dom.js";
import { EventList } from "./events.js";
import { Feed } from "./feed.js";
import { sendMarker } from "./link.js";
import { QualityPanel } from "./quality.js";
import { extentOf } from "./screen.js";
import { Stage } from "./stage.js";
import { Traces } from "./traces.js";

const MAX_MARKER_CHARACTERS = 1000;

/** When a batch is overdue by this much, the last sample is no longer drawn as gaze. */
const OVERDUE_MS = 400;

const chosen = (id) => byId(id).querySelector(":checked").value;
const pressed = (id) => byId(id).getAttribute("aria-pressed") === "true";

export class Watch {
  #stage = new Stage(byId("backdrop"), byId("stage"));
  #traces = new Traces(byId("axes"), byId("traces"));
  #quality = new QualityPanel();
  #list = new EventList();
  #feed = new Feed(null, null);
  /** The scene as it was at the pause. */
  #paused = null;
  #stream = null;
  #live = false;
  #gazeMs = -Infinity;
  #leadUs = 0;
  #reachMm = 0;
  #picture = null;
  #pictureError = "";

  constructor() {
    for (const id of ["show-path", "show-areas", "show-heat", "large"]) {
      byId(id).onclick = () => {
        byId(id).setAttribute("aria-pressed", !pressed(id));
        show(byId("clear-heat"), pressed("show-heat"));
        byId("stream").classList.toggle("large", pressed("large"));
      };
    }
    byId("clear-heat").onclick = () =>
      [this.#feed, this.#paused?.feed].forEach((feed) => feed?.heat.clear());
    byId("pause").onclick = () => this.#pause(!this.#paused);
    byId("picture").onclick = () =>
      this.#picture ? this.#setPicture(null) : byId("picture-file").click();
    byId("picture-file").onchange = ({ target }) => this.#setPicture(target.files[0]);
    byId("mark").onsubmit = (event) => {
      event.preventDefault();
      this.#mark();
    };
  }

  get paused() {
    return this.#paused !== null;
  }

  /** Turn to another stream, or to none. */
  open(name) {
    this.#pause(false);
    this.#restart(name, null);
    setText(byId("mark-result"), "");
  }

  take(news) {
    if (news.name !== this.#feed.name) return;
    if (news.run_id !== this.#feed.runId) this.#restart(news.name, news.run_id);
    const beforeUs = this.#feed.samples.newestUs;
    this.#feed.take(news);
    if (news.gaze.length) this.#advance(beforeUs, this.#feed.samples.newestUs);
    for (const { type, x_mm: x, y_mm: y } of news.events) {
      if (type === "fixation_end") this.#reachMm = Math.max(this.#reachMm, x, (y * 16) / 9);
    }
  }

  /** Everything but the canvases. */
  update(stream, { live, headline, detail }) {
    [this.#stream, this.#live] = [stream, live];
    const { feed, extent, atUs } = this.#scene();
    byId("stream").classList.toggle("stale", !live && !this.#paused);
    show(byId("veil"), !live && !this.#paused);
    setText(byId("veil").firstChild, headline);
    setText(byId("veil").lastChild, detail);
    setText(byId("size"), this.#pictureError || (stream?.info ? sizeText(extent) : ""));
    byId("size").classList.toggle("wrong", Boolean(this.#pictureError));
    this.#quality.update(stream, live);
    this.#list.showTotals(stream?.totals);
    this.#list.show(
      feed,
      chosen("filter"),
      byId("scrub").valueAsNumber < 0 && this.#paused ? atUs : Infinity,
    );
  }

  draw() {
    const scene = this.#scene();
    const [path, areas, heat] = ["show-path", "show-areas", "show-heat"].map(pressed);
    this.#stage.draw(scene, { path, areas, heat, picture: this.#picture });
    this.#traces.draw(scene, Number(chosen("span")));
  }

  /** A frame brings now one batch and now two, so the traces' edge follows at an even pace. */
  #advance(beforeUs, newestUs) {
    const nowMs = performance.now();
    const passedUs = (nowMs - this.#gazeMs) * 1000 * (this.#stream?.info?.speed ?? 0);
    const leadUs = 0.85 * (beforeUs + this.#leadUs + passedUs - newestUs);
    this.#leadUs = newestUs > beforeUs && Math.abs(leadUs) < 40e3 ? leadUs : 0;
    this.#gazeMs = nowMs;
  }

  #restart(name, runId) {
    this.#feed = new Feed(name, runId);
    this.#reachMm = 0;
    this.#quality.clear();
  }

  #scene() {
    if (this.#paused) {
      const atUs = this.#paused.atUs + byId("scrub").valueAsNumber * 1e6;
      return { ...this.#paused, atUs, edgeUs: atUs };
    }
    const [feed, info] = [this.#feed, this.#stream?.info];
    const extent = extentOf(info, this.#reachMm);
    if (feed.heat.fit(extent)) feed.finals.forEach((span) => feed.warm(span));
    const { samples } = feed;
    const withoutGazeUs = Math.max(feed.heardUs, this.#stream?.quality?.time_us ?? -Infinity);
    const atUs = samples.empty ? withoutGazeUs : samples.newestUs;
    const overdue = performance.now() - this.#gazeMs > (info?.gaze_interval_ms ?? 0) + OVERDUE_MS;
    const present = this.#live && (samples.empty || !overdue);
    const edgeUs = atUs + (present ? this.#leadUs : 0);
    return { feed, info, extent, atUs, edgeUs, present, paused: false };
  }

  #pause(pausing) {
    const scrub = byId("scrub");
    this.#paused = null;
    if (pausing) {
      const { feed, atUs, ...scene } = this.#scene();
      this.#paused = { ...scene, feed: feed.copy(), atUs, present: true, paused: true };
      const oldestUs = feed.samples.empty ? (feed.finals[0]?.us ?? atUs) : feed.samples.oldestUs;
      scrub.min = Math.ceil(Math.max((oldestUs - atUs) / 1e6 || 0, -90));
    }
    scrub.value = 0;
    for (const element of [scrub, byId("paused")]) show(element, pausing);
    if (pausing) scrub.focus({ preventScroll: true });
    byId("stream").classList.toggle("paused", pausing);
    byId("pause").setAttribute("aria-pressed", pausing);
    setText(byId("pause"), pausing ? "Resume" : "Pause");
  }

  /** The file is read by the browser alone, and sent nowhere. */
  async #setPicture(file) {
    this.#picture = null;
    this.#pictureError = "";
    if (file) {
      const picture = Object.assign(new Image(), { src: URL.createObjectURL(file) });
      await picture.decode().then(
        () => (this.#picture = picture),
        () => (this.#pictureError = `Cannot read ${file.name}; choose a PNG or JPEG`),
      );
      URL.revokeObjectURL(picture.src);
    }
    byId("picture-file").value = "";
    setText(byId("picture"), this.#picture ? "Remove picture" : "Picture…");
  }

  /** The box is free for the next marker at once. A text that fails is given back. */
  async #mark() {
    const [box, result] = [byId("mark-text"), byId("mark-result")];
    const text = box.value;
    box.value = "";
    const error =
      [...text].length > MAX_MARKER_CHARACTERS
        ? `a marker has at most ${MAX_MARKER_CHARACTERS} characters`
        : await sendMarker(this.#feed.name, text);
    if (error) box.value ||= text;
    setText(
      result,
      error ? `Not confirmed: ${error}` : `Sent at ${new Date().toLocaleTimeString()}`,
    );
    result.classList.toggle("wrong", Boolean(error));
  }
}

function sizeText({ known, width, height, across, down }) {
  if (!known) return "size unknown: give the service --screen-mm";
  const millimetres = `${Math.round(width)} × ${Math.round(height)} mm`;
  return across && down ? `${millimetres} · ${across} × ${down} px` : millimetres;
}
