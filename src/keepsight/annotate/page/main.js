// Joins the parts of the page, and holds what the user has selected or begun.

import { bindCommands } from "./commands.js";
import { Dialogs } from "./dialogs.js";
import { element } from "./dom.js";
import { Labels } from "./labels.js";
import { Panels } from "./panels.js";
import { Player } from "./player.js";
import { ask } from "./server.js";
import { Stage } from "./stage.js";
import { TargetList } from "./targets.js";
import { Timeline } from "./timeline.js";

class App {
  ready = false;
  tool = null; // "draw" or "redraw"
  #marking = null;
  #markingKey; // under which it outlasts a reload
  #selected;
  #drawing = false;

  labels = new Labels(() => this.changed());
  player = new Player({
    onChange: () => this.changed(),
    onError: (error) => this.panels.notify(error.message),
    density: () => this.stage.density,
  });
  stage = new Stage(element("stage"), this);
  timeline = new Timeline(element("timeline"), this);
  panels = new Panels(this);
  list = new TargetList(this);
  dialogs = new Dialogs(this);

  async start() {
    new ResizeObserver(() => this.changed()).observe(element("stage"));
    addEventListener("beforeunload", (event) => {
      if (this.list.unsaved || this.labels.saving) event.preventDefault();
    });
    const first = await this.player.begin();
    if (first) this.stage.describe(first);
    const facts = await ask("facts");
    for (const part of [this.stage, this.player, this.panels, this.dialogs]) part.describe(facts);
    this.list.classes = facts.classes;
    if (facts.fault) this.panels.notify(`note: ${facts.fault}`);
    await this.labels.sync();
    this.#markingKey = `absence in ${facts.labels}`;
    this.#marking = JSON.parse(sessionStorage.getItem(this.#markingKey));
    bindCommands(this);
    this.ready = true;
    this.changed();
  }

  changed() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      this.select(this.selected);
      if (this.#marking && !this.marking) this.marking = null;
      for (const part of [this.timeline, this.stage, this.panels]) part.draw();
      if (!this.ready) return;
      for (const part of [this.list, this.dialogs]) part.draw();
      this.player.fetchAhead();
    });
  }

  /** An absence that has been begun: its target's `id`, and the frame that it is `from`. */
  get marking() {
    return this.labels.targets.has(this.#marking?.id) ? this.#marking : null;
  }

  set marking(marking) {
    this.#marking = marking;
    sessionStorage.setItem(this.#markingKey, JSON.stringify(marking));
    this.changed();
  }

  get selected() {
    return this.labels.targets.get(this.#selected) ?? this.labels.targets.values().next().value;
  }

  select(target) {
    if (target?.id === this.#selected) return;
    this.#selected = target?.id;
    this.tool = null;
    this.changed();
  }

  selectNext(step) {
    const targets = [...this.labels.targets.values()];
    this.select(targets.at((targets.indexOf(this.selected) + step) % targets.length));
  }

  useTool(tool) {
    this.tool = this.tool === tool || (tool === "redraw" && !this.selected) ? null : tool;
    this.changed();
  }

  /** Ends a drag or a tool or, if there is none, the marking of an absence. */
  cancel() {
    if (!(this.stage.cancel() || this.tool)) this.marking = null;
    this.tool = null;
    this.changed();
  }

  /** The server's answer, or null if it refused. `done` is announced, with its undo. */
  async edit(edit, done) {
    this.panels.hideNotice();
    this.changed();
    const name = this.labels.targets.get(edit.id)?.name;
    try {
      const answer = await this.labels.edit(edit);
      const deleted = name && !this.labels.targets.has(edit.id);
      if (deleted || done) this.panels.notify(deleted ? `Deleted ${name}.` : done, true);
      else this.panels.hideNotice();
      return answer;
    } catch (error) {
      this.panels.notify(error.message);
      return null;
    }
  }

  /** An edit of the selected target, on the frame whose number is shown. */
  #editHere(action, done, more) {
    const [target, frame] = [this.selected, this.player.frame];
    return target && this.edit({ action, id: target.id, frame, ...more }, done(target.name, frame));
  }

  /** A box for a target, or with no target for a new one. */
  place(target, frame, box) {
    this.tool = null;
    if (target) return this.edit({ action: "box", id: target.id, frame, box });
    return this.list.begin(this.edit({ action: "add", frame, box }).then((done) => done?.added));
  }

  remove(target) {
    if (target) this.edit({ action: "delete", id: target.id });
  }

  toggleBox() {
    const here = this.selected?.at(this.player.frame);
    if (here?.kind === "given") {
      this.#editHere("unbox", (name, frame) => `Removed your box for ${name} on frame ${frame}.`);
    } else if (here?.box) this.place(this.selected, this.player.frame, here.box);
  }

  async toggleAbsence() {
    const { selected, marking } = this;
    const { frame } = this.player;
    if (marking) {
      this.marking = null;
      const edit = { action: "absent", id: marking.id, frame: marking.from, to: frame };
      if (!(await this.edit(edit))) this.marking ??= marking;
    } else if (selected?.at(frame)?.kind === "absent") {
      this.#editHere("present", (name) => `Removed an absence of ${name}.`);
    } else if (selected) this.marking = { id: selected.id, from: frame };
  }

  accept() {
    this.#editHere("accept", (name) => `Accepted this range of ${name} as right.`);
  }

  async split() {
    const answer = await this.#editHere(
      "split",
      (name, frame) => `Split ${name} at frame ${frame}.`,
    );
    if (answer) this.select(this.labels.targets.get(answer.added));
  }

  merge() {
    const explanation = "This target takes the other's boxes, and is absent only where both were.";
    this.#withAnother(
      "merge",
      "Merge",
      explanation,
      (one, other) => `Merged ${other} into ${one}.`,
    );
  }

  swap() {
    const explanation = `From frame ${this.player.frame} on, each has the other's track.`;
    this.#withAnother("swap", "Swap", explanation, (one, other) => `Swapped ${one} and ${other}.`);
  }

  #withAnother(action, verb, explanation, done) {
    const { selected, player, labels } = this;
    if (labels.targets.size < 2) return this.panels.notify(`${verb} needs two targets.`);
    player.go(player.frame);
    const words = { title: `${verb} ${selected.name}`, explanation, verb };
    this.dialogs.choose(words, labels.nearest(selected, player.frame), (other) =>
      this.#editHere(action, (name) => done(name, labels.targets.get(other)?.name), { other }),
    );
  }

  async toDoubt(step) {
    if (!this.labels.state.doubts) await this.labels.sync(true);
    const found = this.labels.nextDoubt(this.player.frame, this.selected, step);
    if (!found) return this.panels.notify("No doubtful ranges are left.");
    this.select(found.target);
    this.player.go(found.frame);
  }

  toBox(step) {
    const frames = [...(this.selected?.given.keys() ?? [])].filter(
      (frame) => (frame - this.player.frame) * step > 0,
    );
    if (frames.length) this.player.go(frames.at(step > 0 ? 0 : -1));
  }
}

const app = new App();
app.start().catch((error) => {
  app.labels.state.problem = error.message;
  app.changed();
});
