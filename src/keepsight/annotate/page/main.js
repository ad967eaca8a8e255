// Joins the parts of the page, and holds what the user has selected or begun.

import { bindCommands } from "./commands.js";
import { ask, Labels } from "./labels.js";
import { element, Panels } from "./panels.js";
import { Player } from "./player.js";
import { Stage } from "./stage.js";
import { Timeline } from "./timeline.js";

class App {
  ready = false;
  tool = null; // "draw" or "redraw"
  absentFrom = null; // the first frame of an absence that is being marked
  #selected;
  #drawing = false;

  labels = new Labels(() => this.changed());
  player = new Player(
    () => this.changed(),
    (error) => this.panels.notify(error.message),
  );
  stage = new Stage(element("stage"), this);
  timeline = new Timeline(element("timeline"), this);
  panels = new Panels(this);

  async start() {
    new ResizeObserver(() => this.changed()).observe(element("stage"));
    await this.player.begin();
    const facts = await ask("facts");
    this.stage.pixelAspect = facts.pixelAspect;
    this.player.describe(facts);
    this.panels.describe(facts);
    if (facts.fault) this.panels.notify(`note: ${facts.fault}`);
    await this.labels.sync();
    bindCommands(this);
    this.ready = true;
    this.changed();
  }

  changed() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      if (!this.selected || this.selected.id !== this.#selected) this.select(this.selected);
      for (const part of [this.timeline, this.stage, this.panels]) part.draw();
    });
  }

  get selected() {
    return this.labels.targets.get(this.#selected) ?? this.labels.targets.values().next().value;
  }

  select(target) {
    if (target?.id === this.#selected) return;
    this.#selected = target?.id;
    this.tool = this.absentFrom = null;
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

  cancel() {
    this.tool = this.absentFrom = null;
    this.stage.cancel();
    this.changed();
  }

  /** Whether the server took it. */
  async edit(edit) {
    this.changed();
    try {
      await this.labels.edit(edit);
      return true;
    } catch (error) {
      this.panels.notify(error.message);
      return false;
    }
  }

  /** A box for a target, or with no target for a new one. */
  async place(target, frame, box) {
    this.tool = null;
    if (
      (await this.edit({ action: target ? "box" : "add", id: target?.id, frame, box })) &&
      !target
    ) {
      this.select([...this.labels.targets.values()].at(-1));
      this.panels.rename(this.selected);
    }
  }

  toggleBox() {
    const [target, frame] = [this.selected, this.player.shown];
    const here = target?.at(frame);
    if (here?.kind === "given") this.edit({ action: "unbox", id: target.id, frame });
    else if (here?.box) this.place(target, frame, here.box);
  }

  toggleAbsence() {
    const [target, frame, from] = [this.selected, this.player.wanted, this.absentFrom];
    if (!target) return;
    this.absentFrom = null;
    if (from !== null) this.edit({ action: "absent", id: target.id, frame: from, to: frame });
    else if (target.at(frame)?.kind === "absent")
      this.edit({ action: "present", id: target.id, frame });
    else this.absentFrom = frame;
    this.changed();
  }

  async toDoubt(step) {
    if (!this.labels.state.doubts) await this.labels.sync(true);
    const found = this.labels.nextDoubt(this.player.wanted, this.selected, step);
    if (!found) return this.panels.notify("No doubtful ranges are left.");
    this.select(found.target);
    this.player.go(found.frame);
  }

  toBox(step) {
    const frames = [...(this.selected?.given.keys() ?? [])].filter(
      (frame) => (frame - this.player.wanted) * step > 0,
    );
    if (frames.length) this.player.go(frames.at(step > 0 ? 0 : -1));
  }
}

const app = new App();
app.start().catch((error) => {
  app.labels.state.problem = error.message;
  app.changed();
});
