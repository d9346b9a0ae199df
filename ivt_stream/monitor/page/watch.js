// The view of one stream: its panels, and its pause.

import { byId, chosen, isPressed, setPressed, setText, show } from "./dom.js";
import { EventList } from "./events.js";
import { Feed } from "./feed.js";
import { showSource } from "./header.js";
import { isHeard } from "./health.js";
import { Pause } from "./pause.js";
import { Picture } from "./picture.js";
import { QualityPanel } from "./quality.js";
import { extentOf } from "./screen.js";
import { SetupPanel } from "./setup.js";
import { Stage } from "./stage.js";
import { StudyBar } from "./study.js";
import { Traces } from "./traces.js";
import { TrialList } from "./trials.js";

/** When a batch is overdue by this much, the last sample is no longer drawn as gaze. */
const OVERDUE_MS = 400;

const SIZE_UNKNOWN = "The screen's size is not known. Give the service --screen-mm.";

export class Watch {
  #stage = new Stage(byId("backdrop"), byId("stage"));
  #traces = new Traces(byId("axes"), byId("traces"));
  #quality = new QualityPanel();
  #list = new EventList();
  #study = new StudyBar();
  #trials = new TrialList();
  #setup = new SetupPanel();
  #picture = new Picture();
  #feed = new Feed(null, null);
  #pause = null;
  #stream = null;
  #live = false;
  #gazeMs = -Infinity;
  #leadUs = 0;
  #reachMm = 0;

  constructor() {
    for (const id of ["show-path", "show-areas", "show-heat", "large", "show-setup"]) {
      byId(id).onclick = () => setPressed(id, !isPressed(id));
    }
    byId("clear-heat").onclick = () =>
      [this.#feed, this.#pause?.scene.feed].forEach((feed) => feed?.heat.clear());
    byId("pause").onclick = () => this.#setPaused(!this.paused);
  }

  get paused() {
    return this.#pause !== null;
  }

  /** Turn to another stream, or to none. */
  open(name) {
    this.#setPaused(false);
    this.#restart(name, null);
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

  /** Returns whether the key is one that moves through a pause. */
  moveInTime(event) {
    const moved = this.#pause?.press(event);
    if (moved) this.#traces.forgetPointer();
    return moved;
  }

  /** All but the canvases. While a pause holds an earlier run, no panel shows the new one. */
  update(stream, verdict, cutOff, trialLossLimit) {
    [this.#stream, this.#live] = [stream, verdict.live];
    const { feed, extent, atUs } = this.#scene();
    const overtaken = this.paused && feed.runId !== this.#feed.runId;
    const shown = overtaken ? this.#pause.stream : stream;
    const heard = !overtaken && isHeard(stream, cutOff);
    this.#showView(verdict);
    this.#showPause(overtaken);
    showSource(shown?.info?.source);
    setText(byId("size"), extent.known ? sizeText(extent) : "");
    const unknown = shown?.info && !extent.known && SIZE_UNKNOWN;
    setText(byId("screen-warning"), [this.#picture.error, unknown].filter(Boolean).join(" "));
    this.#quality.update(shown, verdict.live && !overtaken);
    this.#study.update(shown, heard);
    this.#setup.update(shown, heard);
    this.#trials.update((overtaken ? feed : this.#feed).trials, shown, heard, trialLossLimit);
    this.#list.showTotals((this.#pause?.stream ?? stream)?.totals);
    this.#list.show(feed, chosen("filter"), this.#pause?.backUs ? atUs : Infinity);
  }

  draw() {
    const [scene, seconds] = [this.#scene(), Number(chosen("span"))];
    if (isPressed("show-setup")) {
      this.#setup.draw(scene.extent, this.#live ? this.#feed.head : null);
      return;
    }
    const [path, areas, heat] = ["show-path", "show-areas", "show-heat"].map(isPressed);
    this.#stage.draw(scene, { path, areas, heat, picture: this.#picture.image });
    this.#traces.draw(scene, seconds);
    const readout = this.#pause?.readout(this.#traces.pointedUs(scene.atUs, seconds));
    setText(byId("readout"), readout ?? "");
  }

  #showView({ live, headline, detail }) {
    const view = byId("stream").classList;
    view.toggle("setup", isPressed("show-setup"));
    view.toggle("large", isPressed("large") && !isPressed("show-setup"));
    view.toggle("paused", this.paused);
    view.toggle("stale", !live && !this.paused);
    show(byId("clear-heat"), isPressed("show-heat"));
    show(byId("veil"), !live && !this.paused);
    setText(byId("veil").firstChild, headline);
    setText(byId("veil").lastChild, detail);
  }

  #showPause(overtaken) {
    for (const id of ["scrub", "paused"]) show(byId(id), this.paused);
    setPressed("pause", this.paused);
    setText(byId("pause"), this.paused ? "Resume" : "Pause");
    const backUs = this.#pause?.backUs;
    const when = backUs ? `${(backUs / 1e6).toFixed(2)} s back` : "not live";
    const warning = overtaken ? ". This is an earlier run; resume to see the new one" : "";
    setText(byId("paused"), `Paused: ${when}${warning}`);
    // A marker would go to the new run, which the page does not show.
    byId("mark").inert = overtaken;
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
    if (this.#pause) return this.#pause.scene;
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

  #setPaused(pausing) {
    this.#pause = pausing ? new Pause(this.#scene(), this.#stream) : null;
    this.#traces.forgetPointer();
  }
}

function sizeText({ width, height, across, down }) {
  const millimetres = `${Math.round(width)} × ${Math.round(height)} mm`;
  return across && down ? `${millimetres} · ${across} × ${down} px` : millimetres;
}
