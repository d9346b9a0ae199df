// The dialogs that start and end a participant's session.

import { byId, setText, show } from "./dom.js";
import { command } from "./link.js";
import { sentence } from "./words.js";

const NO_RECORDING = "To record sessions, start the service with --record FOLDER.";
const OUTDATED = "The session or the run has changed since you opened this.";

export const nameOf = ({ participant, session }) =>
  session === null ? participant : `${participant} · session ${session}`;

const subjectOf = (stream) => `${stream?.run_id} ${stream?.study?.session?.time_us}`;

export class SessionDialog {
  #which;
  #dialog;
  /** The stream as it stood when the dialog was opened. */
  #about = null;
  #sending = false;
  #error = "";
  #folder = null;

  /** `which` is "start" or "end". */
  constructor(which) {
    this.#which = which;
    this.#dialog = byId(`${which}-session`);
    this.#dialog.querySelector(".cancel").onclick = () => this.#dialog.close();
    this.#dialog.querySelector("form").onsubmit = (event) => {
      event.preventDefault();
      this.#submit();
    };
  }

  /** The form is emptied, so that one participant's consent never stands for the next one's. */
  open(stream) {
    const { session, sessions_possible: possible } = stream.study;
    [this.#about, this.#error, this.#folder] = [stream, "", null];
    this.#dialog.querySelector("form").reset();
    show(byId("session-fields"), possible);
    setText(byId("ending"), session ? nameOf(session) : "");
    this.#dialog.showModal();
  }

  /** The folder of the session that this dialog acted on, until another session or run begins. */
  folderOf(stream) {
    return stream?.run_id === this.#about?.run_id ? this.#folder : null;
  }

  update(stream) {
    const outdated = subjectOf(stream) !== subjectOf(this.#about);
    if (outdated && stream?.study?.session) this.#folder = null;
    if (!this.#dialog.open) return;
    let obstacle = this.#about.study.sessions_possible ? "" : NO_RECORDING;
    if (outdated && !this.#sending) obstacle = OUTDATED;
    setText(this.#dialog.querySelector("output"), this.#error || obstacle);
    this.#dialog.querySelector(".primary").disabled = this.#sending || Boolean(obstacle);
  }

  async #submit() {
    if (this.#sending) return;
    const fields = {
      participant: byId("participant-name").value.trim(),
      session: byId("session-name").value.trim() || null,
      consent_confirmed: byId("consent").checked,
    };
    [this.#sending, this.#error] = [true, ""];
    const given = this.#which === "start" ? fields : {};
    const { state, error, result } = await command(`${this.#which}_session`, this.#about, given);
    this.#sending = false;
    if (state === "accepted") {
      this.#folder = result?.folder;
      this.#dialog.close();
      return;
    }
    const doubt = state === "unanswered" ? " It is not known whether it was done." : "";
    this.#error = sentence(error) + doubt;
    // A failure must be seen, even by someone who did not wait for it.
    if (!this.#dialog.open) this.#dialog.showModal();
  }
}
