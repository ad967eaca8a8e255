// The dialogs that export, and that choose a second target.

import { element, say } from "./dom.js";
import { ask } from "./server.js";

const WITHOUT_FRAMES = ["csv", "label-studio"];

export class Dialogs {
  #exporting = false;
  #form = element("export").firstElementChild;

  constructor(app) {
    this.app = app;
    this.#form.onchange = () => app.changed();
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      this.#export();
    };
    for (const close of document.querySelectorAll("dialog .close")) {
      close.onclick = () => close.closest("dialog").close();
    }
    // Enter in a list does not submit its form in every browser.
    element("other").onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      element("other").form.requestSubmit();
    };
  }

  /** Offers the server's formats that the page has no description of, by their names. */
  describe({ formats }) {
    const described = [...this.#form.elements.format].map(({ value }) => value);
    for (const value of formats.filter((name) => !described.includes(name))) {
      const label = document.createElement("label");
      const input = document.createElement("input");
      label.append(Object.assign(input, { type: "radio", name: "format", value }), ` ${value}`);
      this.#form.querySelector(".apart").before(label);
    }
  }

  openExport() {
    say(element("exported"), "");
    element("export").showModal();
    this.#form.querySelector("[name=format]:checked").focus();
  }

  /** Asks for one of `targets`, and gives its id to `then`. */
  choose({ title, explanation, verb }, targets, then) {
    const dialog = element("pair");
    say(dialog.querySelector("h2"), title);
    say(dialog.querySelector("p"), explanation);
    say(dialog.querySelector(".primary"), verb);
    element("other").replaceChildren(...targets.map(({ name, id }) => new Option(name, id)));
    element("other").form.onsubmit = () => then(Number(element("other").value));
    dialog.showModal();
  }

  draw() {
    const { format, images } = this.#form.elements;
    const { busy } = this.app.labels.state;
    images.disabled = WITHOUT_FRAMES.includes(format.value);
    element("write").ariaDisabled = busy || this.#exporting;
    const idle = this.#exporting ? "Exporting…" : "Export";
    say(element("write"), busy ? "Waiting for the tracker…" : idle);
  }

  async #export() {
    if (this.#exporting || this.app.labels.state.busy) return;
    const { format, images } = this.#form.elements;
    this.#exporting = true;
    say(element("exported"), "");
    this.app.changed();
    const wanted = { format: format.value, images: images.checked && !images.disabled };
    say(element("exported"), (await ask("export", wanted).catch((error) => error)).message);
    this.#exporting = false;
    this.app.changed();
  }
}
