// Everything around the two canvases: the header, the list of targets and the export dialog.

import { ask } from "./labels.js";

export const element = (id) => document.getElementById(id);
const button = (command) => document.querySelector(`[data-do="${command}"]`);

const NOTICE_MS = 6000;
const WITHOUT_FRAMES = ["csv", "label-studio"];

function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export class Panels {
  #items = new Map();
  #timer;
  #exporting = false;

  constructor(app) {
    this.app = app;
    element("frame").onchange = ({ target }) =>
      app.player.go(Math.round(target.valueAsNumber) || 0);
    element("export").onchange = () => app.changed();
    element("write").onclick = () => this.#export();
  }

  describe({ name, width, height, times, labels }) {
    document.title = `${name} · Keepsight`;
    say(element("title"), name);
    say(element("size"), `${width}×${height}`);
    element("activity").title = labels;
    element("frame").max = times.length - 1;
  }

  notify(text) {
    clearTimeout(this.#timer);
    Object.assign(element("notice"), {
      textContent: text[0].toUpperCase() + text.slice(1),
      hidden: false,
    });
    this.#timer = setTimeout(() => (element("notice").hidden = true), NOTICE_MS);
  }

  rename(target) {
    this.#drawTargets();
    const field = this.#items.get(target.id).querySelector("input");
    field.focus();
    field.select();
  }

  draw() {
    const { player, labels, selected, stage, tool, absentFrom, ready } = this.app;
    const { busy, left, problem, undo, redo } = labels.state;
    const working = busy && `Tracking${left ? `, ${left.toLocaleString("en")} frames to go` : "…"}`;
    if (ready || problem)
      say(
        element("activity"),
        problem || (labels.saving && "Saving…") || working || "All changes saved",
      );
    element("activity").className = problem ? "failed" : busy || labels.saving ? "busy" : "";
    if (!ready) return;
    button("undo").disabled = !undo;
    button("redo").disabled = !redo;
    button("export").disabled = button("doubt").disabled = !labels.targets.size;
    for (const name of ["draw", "redraw"]) button(name).ariaPressed = tool === name;
    button("play").ariaPressed = player.playing;

    if (document.activeElement !== element("frame")) element("frame").value = player.wanted;
    const time = player.times[player.wanted];
    say(
      element("clock"),
      `of ${player.length - 1} · ${Math.floor(time / 60)}:${(time % 60).toFixed(2).padStart(5, "0")}`,
    );
    say(element("zoom"), `${Math.round(100 * stage.scale[1])}%`);

    const here = selected?.at(player.shown);
    element("tools").hidden = !selected;
    button("keep").disabled = !here?.box;
    say(button("keep").firstChild, here?.kind === "given" ? "Remove your box" : "Keep this box");
    const absence = here?.kind === "absent" ? "Remove this absence" : "Absent from here";
    say(button("absent").firstChild, absentFrom === null ? absence : "Absent up to here");
    const hint =
      (absentFrom !== null &&
        `Go to the last frame without ${selected.name} and press A again. Esc cancels.`) ||
      (tool === "redraw" && `Drag a new box for ${selected.name}. Esc cancels.`) ||
      ((tool === "draw" || !labels.targets.size) && "Drag a box around an object to track it.");
    say(element("hint"), hint || "");
    element("hint").hidden = !hint;
    this.#drawTargets();
    this.#drawExport();
  }

  #drawTargets() {
    const { labels, player, selected } = this.app;
    element("empty").hidden = labels.targets.size > 0;
    for (const [id, item] of this.#items) {
      if (!labels.targets.has(id) && this.#items.delete(id)) item.remove();
    }
    [...labels.targets.values()].forEach((target, place) => {
      const item = this.#items.get(target.id) ?? this.#newItem(target, place);
      if (target === selected && item.ariaCurrent !== "true")
        item.scrollIntoView({ block: "nearest" });
      item.ariaCurrent = target === selected;
      for (const field of item.querySelectorAll("input:not(:focus)")) {
        if (!labels.saving) field.value = field.name === "name" ? target.name : target.category;
      }
      const [here, status] = [target.at(player.shown), item.querySelector(".status")];
      const plain = { given: "your box", absent: "absent" }[here?.kind];
      say(status, plain ?? (here ? `${here.kind} ${here.confidence.toFixed(2)}` : "not tracked"));
      status.className = `status ${here?.kind ?? ""}`;
    });
    const classes = [...new Set([...labels.targets.values()].map((target) => target.category))];
    if (
      classes.join("\n") !==
      [...element("classes").options].map((option) => option.value).join("\n")
    ) {
      element("classes").replaceChildren(...classes.map((name) => new Option("", name)));
    }
  }

  #newItem(target, place) {
    const item = element("target").content.firstElementChild.cloneNode(true);
    const { id } = target;
    item.style.setProperty("--colour", target.colour);
    item.onpointerdown = () => this.app.select(target);
    item.addEventListener("focusin", () => this.app.select(target));
    item.onchange = ({ target: field }) =>
      this.app.edit({ action: "name", id, [field.name]: field.value });
    item.querySelector(".delete").onclick = () => this.app.edit({ action: "delete", id });
    element("targets").insertBefore(item, element("targets").children[place]);
    this.#items.set(id, item);
    return item;
  }

  #drawExport() {
    const { format, images } = element("export").firstElementChild.elements;
    const { busy } = this.app.labels.state;
    images.disabled = WITHOUT_FRAMES.includes(format.value);
    element("write").disabled = busy || this.#exporting;
    say(
      element("write"),
      busy ? "Waiting for the tracker…" : this.#exporting ? "Exporting…" : "Export",
    );
  }

  async #export() {
    const { format, images } = element("export").firstElementChild.elements;
    this.#exporting = true;
    say(element("exported"), "");
    this.app.changed();
    const answer = await ask("export", { format: format.value, images: images.checked }).catch(
      (error) => error,
    );
    say(element("exported"), answer.message);
    this.#exporting = false;
    this.app.changed();
  }
}
