// One verdict on a stream. `live` says whether what the page holds describes the present.

/** `status` comes every second. */
const SILENT_S = 2.5;

const verdict = (level, live, headline, detail = "") => ({ level, live, headline, detail });
const sentence = (text) => (text ? text[0].toUpperCase() + text.slice(1) : "");

export const PAUSED = verdict("waiting", false, "Paused", "The stream goes on, with no alarms.");

/** What is wrong between the page and the broker, or null. */
export function judgeLink(link, frame, streams) {
  if (!link.current) {
    const over = streams.length && streams.every(({ status }) => status?.state === "finished");
    const lost = over
      ? "The run finished, and the monitor is gone."
      : "The monitor does not answer.";
    const detail = link.refusal || `${lost} The page keeps trying.`;
    return verdict("trouble", false, "Not connected", detail);
  }
  if (!frame) return verdict("waiting", false, "Connecting");
  if (!frame.broker) {
    return verdict(
      "trouble",
      false,
      "No broker",
      "The monitor has lost the broker, and keeps trying.",
    );
  }
  return null;
}

export function alarmsOf({ status, quality }) {
  const newer = quality && quality.sent_unix_us > (status?.sent_unix_us ?? 0) ? quality : status;
  return newer?.alarms ?? [];
}

export function judgeStream(stream) {
  if (!stream) return verdict("waiting", false, "Waiting", "This stream is not on the broker yet.");
  const { state, detail: why } = stream.status ?? {};
  const detail = sentence(why);
  const alarms = alarmsOf(stream).map((alarm) => sentence(alarm.text));
  if (state === "finished") {
    const level = alarms.length ? "trouble" : "over";
    return verdict(level, false, "Finished", alarms.join(" · ") || detail || "The run is over.");
  }
  if (state === "offline")
    return verdict("trouble", false, "Offline", detail || "The service is gone.");
  if (stream.age_s > SILENT_S) {
    const age = `Nothing new from the service for ${Math.round(stream.age_s)} s.`;
    return verdict("trouble", false, "No signal", age);
  }
  if (state === "stalled") {
    return verdict("trouble", false, "Stalled", detail || "No samples are arriving.");
  }
  if (state !== "streaming" || !stream.heard) return verdict("waiting", false, "Starting", detail);
  if (alarms.length) return verdict("trouble", true, alarms[0], alarms.slice(1).join(" · "));
  return verdict("good", true, "Live", "No alarms");
}

export function judgeAll(streams) {
  if (!streams.length)
    return verdict("waiting", false, "Waiting", "No stream is on the broker yet.");
  const judged = streams.map((stream) => ({ name: stream.name, ...judgeStream(stream) }));
  const troubled = judged.filter(({ level }) => level === "trouble").map(({ name }) => name);
  if (troubled.length) {
    const headline = `${troubled.length} of ${streams.length} in trouble`;
    return verdict("trouble", true, headline, troubled.join(", "));
  }
  const live = judged.filter(({ live }) => live).length;
  return verdict(live ? "good" : "waiting", true, `${live} of ${streams.length} live`, "No alarms");
}
