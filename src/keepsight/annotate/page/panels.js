// The header, the buttons, and the messages over the picture.

import { button, element, say } from "./dom.js";

const [NOTICE_MS, UNDO_MS] = [6000, 12000];

export class Panels {
  #timer;

  constructor(app) {
    this.app = app;
    const field = element("frame");
    field.onfocus = () => field.select();
    field.onchange = () => {
      if (field.value !== "") app.player.go(Math.round(field.valueAsNumber));
    };
    field.onblur = () => app.changed();
    element("revert").onclick = () => app.edit({ action: "undo" });
  }

  describe({ name, width, height, times, labels }) {
    document.title = `${name} · Keepsight`;
    say(element("title"), name);
    say(element("size"), `${width}×${height}`);
    element("activity").title = labels;
    element("frame").max = times.length - 1;
  }

  /** With `undo`, it offers to undo the last edit. */
  notify(text, undo = false) {
    clearTimeout(this.#timer);
    say(element("notice").firstChild, text[0].toUpperCase() + text.slice(1));
    element("revert").hidden = !undo;
    element("notice").hidden = false;
    this.#timer = setTimeout(() => this.hideNotice(), undo ? UNDO_MS : NOTICE_MS);
  }

  hideNotice() {
    element("notice").hidden = true;
  }

  draw() {
    this.#drawActivity();
    if (!this.app.ready) return;
    this.#drawTransport();
    this.#drawTools();
    const hint = this.#hint();
    say(element("hint"), hint);
    element("hint").hidden = !hint;
  }

  #drawActivity() {
    const { labels, list, ready } = this.app;
    const { busy, left, problem } = labels.state;
    const working =
      (list.unsaved && `Enter saves the ${list.unsaved}, and Esc drops it`) ||
      (labels.saving && "Saving…") ||
      (busy && `Tracking${left ? `, ${left.toLocaleString("en")} frames to go` : "…"}`);
    if (ready || problem) say(element("activity"), problem || working || "All changes saved");
    element("activity").className = problem ? "failed" : working ? "busy" : "";
  }

  #drawTransport() {
    const { player, labels, stage } = this.app;
    const { undo, redo, doubts } = labels.state;
    button("undo").disabled = !undo;
    button("redo").disabled = !redo;
    button("export").disabled = button("doubt").disabled = !labels.targets.size;
    button("play").ariaPressed = player.playing;
    say(element("doubts"), doubts && labels.targets.size ? `${doubts.length} left` : "");

    if (document.activeElement !== element("frame")) element("frame").value = player.frame;
    const time = player.times[player.frame];
    const seconds = (time % 60).toFixed(2).padStart(5, "0");
    say(element("clock"), `of ${player.length - 1} · ${Math.floor(time / 60)}:${seconds}`);
    say(element("zoom"), `${Math.round(100 * stage.scale[1])}%`);
  }

  #drawTools() {
    const { player, labels, selected, tool, marking } = this.app;
    const here = selected?.at(player.frame);
    element("tools").hidden = !selected;
    for (const name of ["draw", "redraw"]) button(name).ariaPressed = tool === name;
    button("keep").disabled = !here?.box;
    button("accept").disabled = !labels.inDoubt(player.frame, selected);
    button("merge").disabled = button("swap").disabled = labels.targets.size < 2;
    say(button("keep").firstChild, here?.kind === "given" ? "Remove your box" : "Keep this box");
    const absence = here?.kind === "absent" ? "Remove this absence" : "Absent from here";
    say(button("absent").firstChild, marking ? "Absent up to here" : absence);
  }

  #hint() {
    const { player, labels, selected, tool, marking } = this.app;
    if (tool === "redraw") return `Drag a new box for ${selected.name}. Esc cancels.`;
    if (tool === "draw" || !selected) return "Drag a box around an object to track it.";
    if (marking) {
      const { name } = labels.targets.get(marking.id);
      return `${name} is absent from frame ${marking.from}. Press A on its last absent frame. Esc cancels.`;
    }
    return selected.at(player.frame)?.kind === "absent"
      ? `Drag a box if ${selected.name} is back. N draws a new target.`
      : "";
  }
}
