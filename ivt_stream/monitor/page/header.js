// The header, which carries the verdict, and the tab's title.

import { byId, setData, setText, show } from "./dom.js";
import { isHeard, judgeStream } from "./health.js";

const SOURCES = { tobii: "Live from", replay: "Replay of", simulation: "" };

export function showVerdict({ level, headline, detail }, name) {
  for (const element of [document.body, byId("verdict")]) setData(element, "level", level);
  setText(byId("name"), name);
  setText(byId("headline"), headline);
  setText(byId("detail"), detail);
  byId("verdict").title = `${headline}\n${detail}`;
  const title = `${level === "trouble" ? "⚠ " : ""}${headline} · ${name}`;
  setText(document.querySelector("title"), title);
}

export function showSource(source) {
  setText(byId("source"), source ? `${SOURCES[source.kind]} ${source.name}` : "ivt-stream monitor");
}

/** An indicator is lit only while the page knows that it is true. */
export function showIndicators(streams, cutOff, monitorShared) {
  const notices = new Set(streams.map(({ info }) => info?.source.notice).filter(Boolean));
  setText(byId("notice"), [...notices].join(" · "));
  show(byId("notice"), notices.size);
  const says = (key) => streams.some((stream) => isHeard(stream, cutOff) && stream.status[key]);
  show(byId("recording"), says("recording"));
  show(byId("shared"), monitorShared || says("shared"));
}

/** The way to the streams that are not shown. */
export function showOthers(others) {
  const troubled = others.filter((stream) => judgeStream(stream).level === "trouble").length;
  show(byId("all"), others.length);
  setText(byId("all"), troubled ? `Others: ${troubled} in trouble` : "All streams");
  byId("all").classList.toggle("trouble", troubled > 0);
}
