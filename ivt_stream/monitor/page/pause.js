// A pause: the scene as it was, and the moment of it that is looked at.

import { byId } from "./dom.js";
import { HISTORY_US } from "./feed.js";
import { Samples } from "./samples.js";
import { holeUsOf } from "./traces.js";
import { amount, clockText } from "./words.js";

const STEPS_US = {
  ArrowLeft: -50e3,
  ArrowRight: 50e3,
  PageUp: -1e6,
  PageDown: 1e6,
  Home: -Infinity,
  End: Infinity,
};

export class Pause {
  #scene;
  #oldestUs;
  #atUs;

  /** `stream` is the summary of the run that is held, whatever run follows it. */
  constructor(scene, stream) {
    const { samples, finals } = scene.feed;
    this.stream = stream;
    this.#scene = { ...scene, feed: scene.feed.copy(), present: true, paused: true };
    const oldestUs = samples.empty ? (finals[0]?.us ?? scene.atUs) : samples.oldestUs;
    this.#oldestUs = Math.max(oldestUs, scene.atUs - HISTORY_US);
    const slider = byId("scrub");
    slider.min = (this.#oldestUs - scene.atUs) / 1e6 || 0;
    slider.oninput = () => this.#moveTo(scene.atUs + slider.valueAsNumber * 1e6);
    this.#moveTo(scene.atUs);
  }

  get scene() {
    return { ...this.#scene, atUs: this.#atUs, edgeUs: this.#atUs };
  }

  /** How far it has gone back from where it began. */
  get backUs() {
    return this.#scene.atUs - this.#atUs || 0;
  }

  /** Returns whether the key is one that moves in time. With Shift, it moves by one sample. */
  press({ key, shiftKey }) {
    if (!Object.hasOwn(STEPS_US, key)) return false;
    const { samples } = this.#scene.feed;
    if (shiftKey && key.startsWith("Arrow")) {
      const number = samples.after(this.#atUs) - 1 + Math.sign(STEPS_US[key]);
      if (number >= samples.first && number < samples.end) {
        this.#moveTo(samples.us[Samples.slot(number)]);
      }
    } else {
      this.#moveTo(this.#atUs + STEPS_US[key]);
    }
    return true;
  }

  /** The values of the last sample up to a time. */
  readout(us) {
    const { feed, info } = this.#scene;
    const number = feed.samples.after(us) - 1;
    const slot = Samples.slot(number);
    if (number < feed.samples.first || us - feed.samples.us[slot] > holeUsOf(info)) {
      return "No sample here";
    }
    const value = (key, unit) => amount(feed.samples[key][slot], 1, ` ${unit}`);
    const parts = [`x ${value("x", "mm")}`, `y ${value("y", "mm")}`, value("velocity", "°/s")];
    return [clockText(feed.samples.us[slot], 3), ...parts].join(" · ");
  }

  #moveTo(us) {
    this.#atUs = Math.min(Math.max(us, this.#oldestUs), this.#scene.atUs);
    byId("scrub").value = -this.backUs / 1e6;
  }
}
