// The list of targets, with the fields for their names and classes.

import { element, say } from "./dom.js";

const PLAIN = { given: "your box", absent: "absent" };

export class TargetList {
  classes = []; // those to offer, besides the targets' own
  #items = new Map();
  #typing; // the field that has the focus: its saved text, and any text that was undone

  constructor(app) {
    this.app = app;
    // A browser has one undo history for all fields, so it would undo another field's typing.
    addEventListener("beforeinput", (event) => {
      if (event.inputType.startsWith("history")) event.preventDefault();
    });
  }

  /** The name of the field, if one has typing that is not saved. */
  get unsaved() {
    const { field, saved } = this.#typing ?? {};
    return field && field.value !== saved ? field.name : null;
  }

  /** Takes the keys at once for the name of a target that is being added, whose id is promised. */
  async begin(promised) {
    const item = this.#newItem(promised);
    element("targets").append(item);
    const field = item.querySelector("input");
    field.focus();
    const target = await this.#target(promised);
    if (!target) return item.remove();
    this.#items.get(target.id)?.remove();
    this.#items.set(target.id, item);
    this.app.select(target);
    if (this.#typing?.field !== field) return;
    if (!field.value) Object.assign(field, { value: target.name }).select();
    this.#typing.saved = target.name;
  }

  draw() {
    const { labels, player, selected } = this.app;
    element("empty").hidden = element("targets").childElementCount + labels.targets.size > 0;
    for (const [id, item] of this.#items) {
      if (!labels.targets.has(id) && this.#items.delete(id)) item.remove();
    }
    for (const [place, target] of [...labels.targets.values()].entries()) {
      if (!this.#items.has(target.id)) {
        this.#items.set(target.id, this.#newItem(target.id));
        element("targets").insertBefore(
          this.#items.get(target.id),
          element("targets").children[place] ?? null,
        );
      }
      this.#drawItem(
        this.#items.get(target.id),
        target,
        target.at(player.frame),
        target === selected,
      );
    }
    const own = labels.targets.values().map((target) => target.category);
    const classes = [...new Set([...this.classes, ...own])];
    const offered = [...element("classes").options].map((option) => option.value);
    if (classes.join("\n") !== offered.join("\n")) {
      element("classes").replaceChildren(...classes.map((name) => new Option("", name)));
    }
  }

  #drawItem(item, target, here, selected) {
    if (item.ariaCurrent !== String(selected)) {
      item.ariaCurrent = selected;
      item.style.setProperty("--colour", target.colour);
      if (selected) item.scrollIntoView({ block: "nearest" });
    }
    for (const field of this.app.labels.saving ? [] : item.querySelectorAll("input")) {
      const saved = field.name === "name" ? target.name : target.category;
      if (field === this.#typing?.field) {
        if (this.unsaved) continue;
        this.#typing.saved = saved;
      }
      if (field.value !== saved) field.value = saved;
    }
    const status = item.querySelector(".status");
    say(
      status,
      here ? (PLAIN[here.kind] ?? `${here.kind} ${here.confidence.toFixed(2)}`) : "not tracked",
    );
    status.className = `status ${here?.kind ?? ""}`;
  }

  /** `id` may be a promise. */
  #newItem(id) {
    const item = element("target").content.firstElementChild.cloneNode(true);
    const select = async () => {
      const target = (await this.#target(id)) ?? this.app.selected;
      this.app.select(target);
    };
    item.onpointerdown = select;
    for (const field of item.querySelectorAll("input")) {
      field.onfocus = () => {
        this.#typing = { field, saved: field.value };
        select();
      };
      field.onblur = () => {
        if (this.unsaved) this.#save(id, field.name, field.value);
        this.#typing = undefined;
        this.app.changed();
      };
      field.oninput = () => this.app.changed();
      field.onkeydown = (event) => this.#key(event, field);
    }
    item.querySelector(".delete").onclick = async ({ detail }) => {
      // The second click of two would land on the target that has moved up.
      if (detail < 2) this.app.remove(await this.#target(id));
    };
    return item;
  }

  async #target(promised) {
    const id = await promised;
    return this.app.labels.targets.get(id);
  }

  async #save(id, key, value) {
    this.app.labels.saving++;
    const known = await id;
    this.app.labels.saving--;
    if (known) this.app.edit({ action: "name", id: known, [key]: value });
  }

  #key(event, field) {
    const [typing, key] = [this.#typing, event.key.toLowerCase()];
    if (event.isComposing || !typing) return;
    if (key === "escape") field.value = typing.saved;
    if (key === "escape" || key === "enter") field.blur();
    if ((event.ctrlKey || event.metaKey) && !event.altKey && (key === "z" || key === "y")) {
      event.preventDefault();
      if (key === "y" || event.shiftKey) {
        if (!this.unsaved) field.value = typing.undone ?? field.value;
      } else if (this.unsaved) [typing.undone, field.value] = [field.value, typing.saved];
      this.app.changed();
    }
  }
}
