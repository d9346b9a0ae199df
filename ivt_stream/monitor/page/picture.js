// The experimenter's picture behind the gaze. The browser alone reads it, and sends it nowhere.

import { byId, setText } from "./dom.js";

export class Picture {
  image = null;
  error = "";

  constructor() {
    byId("picture").onclick = () => (this.image ? this.#set(null) : byId("picture-file").click());
    byId("picture-file").onchange = ({ target }) => this.#set(target.files[0]);
  }

  async #set(file) {
    this.image = null;
    this.error = "";
    if (file) {
      const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
      await image.decode().then(
        () => (this.image = image),
        () => (this.error = `Cannot read ${file.name}. Choose a PNG or JPEG.`),
      );
      URL.revokeObjectURL(image.src);
    }
    byId("picture-file").value = "";
    setText(byId("picture"), this.image ? "Remove picture" : "Picture…");
  }
}
