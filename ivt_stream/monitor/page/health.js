// One verdict on a stream. `live` says whether what the page holds describes the present.

import { sentence } from "./words.js";

/** `status` comes every second. */
const SILENT_S = 2.5;

const verdict = (level, live, headline, detail = "") => ({ level, live, headline, detail });

export const PAUSED = verdict("waiting", false, "Paused", "The stream goes on, with no alarms.");

export const hasEnded = (stream) => ["finished", "offline"].includes(stream?.status?.state);

/** Whether the stream's status tells the present. `cutOff` is what `judgeLink` returned. */
export const isHeard = (stream, cutOff) =>
  Boolean(stream?.status) && !cutOff && !hasEnded(stream) && stream.age_s <= SILENT_S;

/** What is wrong between the page and the broker, or null. */
export function judgeLink(link, frame) {
  if (!link.current) {
    const detail = link.refusal || "The monitor does not answer. The page keeps trying.";
    return verdict("trouble", false, "Not connected", detail);
  }
  if (!frame) return verdict("waiting", false, "Connecting");
  if (frame.broker) return null;
  return verdict("trouble", false, "No broker", "The monitor has lost it, and keeps trying.");
}

export function alarmsOf({ status, quality }) {
  const newer = quality && quality.sent_unix_us > (status?.sent_unix_us ?? 0) ? quality : status;
  return newer?.alarms ?? [];
}

/** How a run ended stays true when the monitor or the broker ends after it. */
export function judgeStream(stream, cutOff) {
  if (hasEnded(stream)) {
    const end = judgeEnd(stream);
    const note = cutOff ? " The page waits for the monitor and its broker to start again." : "";
    return { ...end, detail: end.detail + note };
  }
  if (cutOff) return cutOff;
  if (!stream) return verdict("waiting", false, "Waiting", "This stream is not on the broker yet.");
  if (stream.age_s > SILENT_S) {
    const age = `Nothing new from the service for ${Math.round(stream.age_s)} s.`;
    return verdict("trouble", false, "No signal", age);
  }
  const [state, detail] = [stream.status?.state, sentence(stream.status?.detail)];
  if (state === "stalled") {
    return verdict("trouble", false, "Stalled", detail || "No samples are arriving.");
  }
  if (state !== "streaming" || !stream.heard) return verdict("waiting", false, "Starting", detail);
  const [first, ...others] = alarmsOf(stream).map(({ text }) => sentence(text, ""));
  if (first) return verdict("trouble", true, first, others.join(" · "));
  return verdict("good", true, "Live", "No alarms");
}

function judgeEnd({ status: { state, detail, alarms } }) {
  if (state === "offline") {
    return verdict("trouble", false, "Offline", sentence(detail) || "The service is gone.");
  }
  const faults = new Set([detail, ...alarms.map(({ text }) => text)].filter(Boolean));
  if (!faults.size) return verdict("over", false, "Finished", "The run is over.");
  return verdict("trouble", false, "Ended badly", [...faults].map((f) => sentence(f)).join(" "));
}

export function judgeAll(streams, cutOff) {
  if (cutOff && !(streams.length && streams.every(hasEnded))) return cutOff;
  if (!streams.length) return verdict("waiting", false, "Waiting", "There is no stream to show.");
  const judged = streams.map((stream) => ({ name: stream.name, ...judgeStream(stream, cutOff) }));
  const troubled = judged.filter(({ level }) => level === "trouble").map(({ name }) => name);
  if (troubled.length) {
    const headline = `${troubled.length} of ${streams.length} in trouble`;
    return verdict("trouble", true, headline, troubled.join(", "));
  }
  const live = judged.filter(({ live }) => live).length;
  return verdict(live ? "good" : "waiting", true, `${live} of ${streams.length} live`, "No alarms");
}
