// The session's trials, newest first. A poor one stands out, and says what is wrong with it.

import { arrange, byId, make, setText, show } from "./dom.js";
import { degrees, percent } from "./words.js";

/** The list has this many of the newest trials, and as many of the poor ones before them. */
const ROWS = 200;

export class TrialList {
  #shownFrom = [];
  /** The element of each trial's record. */
  #rows = new Map();

  /** `heard` says whether a trial without an end is really still running. */
  update(trials, stream, heard, lossLimit) {
    const limits = { loss: lossLimit, precision: stream?.info?.alarm_precision_deg ?? Infinity };
    const from = [heard, limits.loss, limits.precision, trials];
    const changed = from.map((value, at) => value !== this.#shownFrom[at]);
    if (!changed.includes(true)) return;
    this.#shownFrom = from;
    if (changed.slice(0, -1).includes(true)) this.#rows.clear();
    const newestFirst = [...trials.values()].sort((a, b) => b.trial - a.trial);
    const isPoor = (trial) => faultsOf(trial, limits).poor;
    const earlier = newestFirst.slice(ROWS).filter(isPoor).slice(0, ROWS);
    const listed = [...newestFirst.slice(0, ROWS), ...earlier];
    this.#rows = new Map(
      listed.map((trial) => [trial, this.#rows.get(trial) ?? rowOf(trial, heard, limits)]),
    );
    arrange(byId("trial-rows"), [...this.#rows.values()]);
    show(byId("trials"), trials.size);
    const poor = newestFirst.filter(isPoor).length;
    const first = newestFirst.at(-1)?.trial;
    const since = first > 1 ? `, since trial ${first}` : "";
    setText(byId("trial-count"), `${poor} of ${trials.size} poor${since}`);
    byId("trial-count").classList.toggle("wrong", poor > 0);
  }
}

function faultsOf({ completed, loss, precision_deg: precision }, limits) {
  const [lossy, noisy] = [loss > limits.loss, precision > limits.precision];
  return { lossy, noisy, poor: lossy || noisy || completed === false };
}

function rowOf(record, heard, limits) {
  const { trial, name, completed, loss, precision_deg: precision, final } = record;
  const { lossy, noisy, poor } = faultsOf(record, limits);
  const running = completed === null && heard;
  const remark = running ? "running" : completed === false ? "incomplete" : "";
  const title = make("td", "", make("span", "", name), make("em", "", remark));
  title.title = name;
  const row = make(
    "tr",
    "",
    make("th", "", trial),
    title,
    make("td", lossy ? "wrong" : "", percent(loss)),
    make("td", noisy ? "wrong" : "", degrees(precision)),
  );
  row.classList.toggle("provisional", !final);
  row.classList.toggle("poor", poor);
  return row;
}
