// The header, which carries the verdict, and the tab's title.

import { byId, setData, setText, show } from "./dom.js";
import { judgeStream } from "./health.js";

const SOURCES = { tobii: "Live from", replay: "Replay of", simulation: "" };

/** `watch` is the name of the stream that is shown, or null for the overview. */
export function showHeader({ level, headline, detail }, watch, streams, monitorShared) {
  const shown = streams.filter(({ name }) => watch === null || name === watch);
  const running = shown.filter(({ status }) => !["finished", "offline"].includes(status?.state));
  const name = watch ?? "All streams";
  const source = watch === null ? null : shown[0]?.info?.source;
  setText(byId("name"), name);
  setText(byId("source"), source ? `${SOURCES[source.kind]} ${source.name}` : "ivt-stream monitor");

  for (const element of [document.body, byId("verdict")]) setData(element, "level", level);
  setText(byId("headline"), headline);
  setText(byId("detail"), detail);
  setText(
    document.querySelector("title"),
    `${level === "trouble" ? "⚠ " : ""}${headline} · ${name}`,
  );

  const notices = new Set(shown.map(({ info }) => info?.source.notice).filter(Boolean));
  setText(byId("notice"), [...notices].join(" · "));
  show(byId("notice"), notices.size);
  show(
    byId("recording"),
    running.some(({ status }) => status?.recording),
  );
  show(byId("shared"), monitorShared || running.some(({ status }) => status?.shared));

  const others = streams.filter((stream) => !shown.includes(stream));
  const troubled = others.filter((stream) => judgeStream(stream).level === "trouble").length;
  show(byId("all"), others.length);
  setText(
    byId("all"),
    troubled ? `All streams: ${troubled} in trouble` : `All ${streams.length} streams`,
  );
  byId("all").classList.toggle("trouble", troubled > 0);
  show(byId("pause"), watch !== null);
}
