// The panel that seats a participant, and steers their page through a calibration or validation.

import { Layer, colours } from "./canvas.js";
import { byId, chosen, setPressed, setText, show } from "./dom.js";
import { drawHead, judgeSeat } from "./head.js";
import { command } from "./link.js";
import { choicesOf, drawResult, drawTarget, onCanvas, resultText } from "./result.js";
import { clipTo, drawScreen, place } from "./screen.js";
import { sentence } from "./words.js";

const NAMES = { calibrate: "Calibration", validate: "Validation" };

/** A click this near to a point of the plot ticks it. */
const REACH_PX = 30;

const boxes = () => [...byId("points").querySelectorAll("input")];

export class SetupPanel {
  #head = new Layer(byId("head"));
  #plot = new Layer(byId("result"));
  #box = null;
  #stream = null;
  #procedure = null;
  /** What is plotted, and its JSON, by which a change is told from a repetition. */
  #result = null;
  #resultJson = "";
  #error = "";

  constructor() {
    for (const kind of Object.keys(NAMES)) {
      byId(kind).onclick = () =>
        this.#send("start_procedure", { kind, points: Number(chosen("point-count")) });
    }
    byId("accept").onclick = () => this.#decide([]);
    byId("redo").onclick = () =>
      this.#decide(boxes().flatMap(({ checked }, at) => (checked ? [at] : [])));
    byId("stop").onclick = () => this.#send("stop_procedure");
    // Unlike a tab, a window of its own can be moved to the other screen at once.
    byId("open-display").onclick = ({ target }) => !window.open(target.href, "_blank", "popup");
    byId("close-setup").onclick = () => setPressed("show-setup", false);
    byId("result").onclick = (event) => this.#tickNear(event);
  }

  /** `heard` says whether `stream` tells the present. */
  update(stream, heard) {
    if (stream?.run_id !== this.#stream?.run_id) this.#error = "";
    this.#stream = stream;
    const { open, problem, procedure = null } = (heard && stream.display) || {};
    this.#procedure = procedure;
    const phase = procedure?.phase;
    const busy = ["targets", "review", "accepting"].includes(phase);
    this.#showDisplay(stream, heard, open, problem);
    this.#showResult(procedure, stream?.study?.validation);
    show(byId("starting"), !busy);
    for (const kind of Object.keys(NAMES)) byId(kind).disabled = !open || Boolean(problem);
    for (const id of ["accept", "redo", "points"]) show(byId(id), phase === "review");
    show(byId("stop"), busy);
    byId("accept").disabled = this.#result?.applied === false;
    byId("redo").disabled = !boxes().some(({ checked }) => checked);
    setText(byId("setup-error"), this.#error);
  }

  draw(extent, head) {
    const { advice, good } = judgeSeat(head);
    setText(byId("seat"), advice);
    byId("seat").classList.toggle("wrong", !good);
    const style = { ring: colours.muted, good: colours.good, bad: colours.bad };
    this.#head.paint([JSON.stringify(head)], (context) =>
      drawHead(context, this.#head, head, style),
    );
    const redone = this.#procedure?.phase === "review" ? boxes().map((box) => box.checked) : [];
    const target = this.#procedure?.target?.place;
    const inputs = [extent.width, extent.height, this.#result, String(redone), String(target)];
    this.#plot.paint(inputs, (context) => {
      const box = (this.#box = place(extent, this.#plot));
      drawScreen(context, box, extent.known);
      clipTo(context, box);
      if (this.#result) drawResult(context, box, this.#result, redone);
      if (target) drawTarget(context, ...onCanvas(box, ...target), colours.ink);
    });
  }

  #showDisplay(stream, heard, open, problem) {
    setText(byId("display"), heard ? displayText(stream) : "The service is not heard.");
    byId("display").classList.toggle("wrong", Boolean(open && problem));
    show(byId("open-display"), heard && !open);
    byId("open-display").href = `participant#stream=${encodeURIComponent(stream?.name)}`;
  }

  /** Between procedures, the plot has the latest validation, also if a script made it. */
  #showResult(procedure, validation) {
    const { phase, kind, progress, why_stopped: why } = procedure ?? {};
    let [result, text] = [procedure?.result, ""];
    if (phase === "targets") {
      [result, text] = [null, `${NAMES[kind]}: target ${progress[0]} of ${progress[1]}`];
    } else if (phase === "review" || phase === "accepting") {
      text = `${NAMES[kind]}: ${resultText(result)}`;
    } else if (phase === "stopped") {
      const kept = result?.applied ? " The tracker keeps the calibration that it computed." : "";
      [result, text] = [null, `${NAMES[kind]} stopped: ${sentence(why)}${kept}`];
    } else if (kind === "calibrate") {
      text = "The calibration is accepted. Validate it to learn how accurate it is.";
    } else {
      result = validation;
      text = result ? `Latest validation: ${resultText(result)}` : "";
    }
    setText(byId("outcome"), text);
    const json = JSON.stringify(result ?? null);
    if (json === this.#resultJson) return;
    [this.#result, this.#resultJson] = [result, json];
    byId("points").replaceChildren(...(result ? choicesOf(result) : []));
  }

  #tickNear({ offsetX, offsetY }) {
    if (this.#procedure?.phase !== "review") return;
    const at = this.#result.points.findIndex((point) => {
      const [x, y] = onCanvas(this.#box, point.x, point.y);
      return Math.hypot(x - offsetX, y - offsetY) < REACH_PX;
    });
    boxes()[at]?.click();
  }

  #decide(redo) {
    this.#send("decide", { step: this.#procedure.step, redo });
  }

  async #send(name, fields) {
    this.#error = "";
    this.#error = sentence((await command(name, this.#stream, fields)).error);
  }
}

function displayText({ display, info }) {
  if (!display) return "";
  if (display.problem) return sentence(display.problem);
  if (!display.fits) {
    return (
      "The participant's page does not have the size of the tracker's screen. Only a simulated " +
      "participant can be calibrated like this."
    );
  }
  if (info?.screen.width_px) return "The participant's page fills the tracker's screen.";
  const checked = info?.screen.width_mm ? "has the shape of the screen" : "is in full screen";
  return `The participant's page ${checked}. To check its size too, give the service --screen-px.`;
}
