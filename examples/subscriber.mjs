// Prints fixations from Node.js 26, until the run ends.
//
//   npm install --prefix examples
//   node examples/subscriber.mjs [BROKER_URL]

import mqtt from "mqtt";

// A canvas counts from its top left with y down, as we do. If it fills the screen, only scale.
const canvas = { width: 1280, height: 720 };
const newest = new Map();
const client = mqtt.connect(process.argv[2] ?? "mqtt://127.0.0.1:1883");

client.on("connect", () => {
  client.stream.setNoDelay?.(true);
  client.subscribe(["ivt/main/events/#", "ivt/main/status"], { qos: 1 }, () => console.error("listening"));
});

client.on("message", (topic, payload, { retain }) => {
  const event = JSON.parse(payload);
  if (event.type === "status") {
    if (event.state === "finished" && !retain) client.end();
    return;
  }
  // QoS 1 may deliver twice, and anyone may ask for a resend.
  if (event.seq <= (newest.get(event.run_id) ?? -1)) return;
  newest.set(event.run_id, event.seq);
  if (event.type === "fixation_end" && event.x !== null) {
    const [x, y] = [event.x * canvas.width, event.y * canvas.height].map(Math.round);
    console.log(`${Math.round(event.duration_us / 1000)} ms at ${x}, ${y}`);
  }
});
