// The bar with the participant, the trial and the latest validation.

import { byId, make, setPressed, setText } from "./dom.js";
import { SessionDialog, nameOf } from "./session.js";
import { degrees } from "./words.js";

export class StudyBar {
  #start = new SessionDialog("start");
  #end = new SessionDialog("end");
  #stream = null;
  #variables = "";

  constructor() {
    byId("session").onclick = () =>
      (this.#stream.study.session ? this.#end : this.#start).open(this.#stream);
    byId("validation").onclick = () => setPressed("show-setup", true);
  }

  /** `heard` says whether `stream` tells the present. */
  update(stream, heard) {
    this.#stream = stream;
    const { session, trial, validation, calibrating } = stream?.study ?? {};
    byId("study").classList.toggle("stale", !heard);
    setText(byId("participant"), session ? nameOf(session) : "No session");
    setText(byId("trial"), trial ? `${trial.trial} · ${trial.name}` : "None");
    this.#showVariables(trial?.variables ?? {});
    setText(byId("validation"), calibrating ? "Calibrating…" : validationText(validation));
    byId("validation").classList.toggle("wrong", !calibrating && validation?.passed === false);
    setText(byId("session"), session ? "End session…" : "Start session…");
    byId("session").disabled = !heard || !stream.study;
    const folder = !session && this.#end.folderOf(stream);
    setText(byId("saved"), folder ? `Saved in ${folder}` : "");
    for (const dialog of [this.#start, this.#end]) dialog.update(stream);
  }

  #showVariables(variables) {
    const text = JSON.stringify(variables);
    if (text === this.#variables) return;
    this.#variables = text;
    const pairs = Object.entries(variables).map(([key, value]) => [key, String(value ?? "–")]);
    const items = pairs.map(([key, value]) => make("li", "", key, " ", make("b", "", value)));
    byId("variables").replaceChildren(...items);
  }
}

function validationText(validation) {
  if (!validation) return "None yet";
  return `${degrees(validation.accuracy_deg)} · ${validation.passed ? "passed" : "failed"}`;
}
