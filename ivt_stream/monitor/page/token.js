// The monitor's token. This tab keeps it, and the address bar never does.

import { make, setText } from "./dom.js";

const here = new URL(location.href);
if (here.searchParams.has("token")) {
  sessionStorage.token = here.searchParams.get("token");
  here.searchParams.delete("token");
  history.replaceState(null, "", here);
}

/** The address of something on the monitor, for a request that a script makes. */
export function address(path, query = {}) {
  const url = new URL(path, location.href);
  const { token } = sessionStorage;
  url.search = new URLSearchParams(token ? { ...query, token } : query);
  return url;
}

/** A refused WebSocket does not tell why, so this asks the monitor if the token is the reason. */
export async function tokenIsRefused() {
  const options = { method: "HEAD", signal: AbortSignal.timeout(5000) };
  const response = await fetch(address("."), options).catch(() => null);
  return response?.status === 401;
}

/** Resolves when the user has typed one. `worked` says that the present one was right before. */
export function askForToken(worked) {
  const box = Object.assign(make("input"), { id: "token", type: "password", required: true });
  const label = make("label", "", "This monitor needs its token: the value of IVT_MONITOR_TOKEN.");
  label.htmlFor = box.id;
  const why = Object.assign(make("p", "wrong"), { id: "token-result", role: "alert" });
  if (sessionStorage.token) {
    setText(why, worked ? "The token has changed. Type the new one." : "That token is wrong.");
  }
  const form = make("form", "", label, box, why, make("button", "primary", "Open the monitor"));
  form.method = "dialog";
  const dialog = document.body.appendChild(make("dialog", "card entrance", form));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      sessionStorage.token = box.value;
      dialog.remove();
      resolve();
    };
  });
}
