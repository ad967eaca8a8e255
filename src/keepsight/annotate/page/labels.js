// The page's copy of the labels, kept in step with the server.

import { ask } from "./server.js";

const [BUSY_POLL_MS, IDLE_POLL_MS] = [120, 2000];
const COLOURS = ["#4cc2ff", "#ff8ad8", "#ffd866", "#7ee8c7", "#b8a1ff", "#ff9d73", "#c4ec6b"];
const ABSENT = { kind: "absent" };

class Target {
  #tracked = [];

  describe({ id, name, class: category, boxes, absent }) {
    Object.assign(this, { id, name, category, absent, colour: COLOURS[(id - 1) % COLOURS.length] });
    this.given = new Map(
      boxes.map(([frame, ...box]) => [frame, { kind: "given", box, confidence: 1 }]),
    );
    return this;
  }

  take(rows) {
    for (const [frame, x, y, width, height, confidence, kind] of rows) {
      this.#tracked[frame] = kind && { kind, box: [x, y, width, height], confidence };
    }
  }

  /** Its `kind`, `box` and `confidence` on a frame, or undefined if that is not tracked. */
  at(frame) {
    if (this.absent.some(([first, last]) => first <= frame && frame <= last)) return ABSENT;
    return this.given.get(frame) ?? this.#tracked[frame];
  }
}

export class Labels {
  targets = new Map();
  state = { revision: 0, edits: -1, busy: true };
  saving = 0;
  #queue = Promise.resolve();
  #timer;
  #known = new Map();

  constructor(onChange) {
    this.onChange = onChange;
  }

  /** Gives the server's answer, once the change is saved and shown. */
  edit(edit) {
    this.saving++;
    return this.#inTurn(async () => {
      try {
        return await ask("edit", edit);
      } finally {
        await this.#sync();
        this.saving--;
      }
    });
  }

  /** With `doubts`, the state has the doubtful ranges even while tracking goes on. */
  sync(doubts = false) {
    return this.#inTurn(() => this.#sync(doubts));
  }

  #inTurn(work) {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  async #sync(doubts) {
    try {
      const { revision, edits } = this.state;
      const state = await ask(
        `state?revision=${revision}&edits=${edits}${doubts ? "&doubts" : ""}`,
      );
      if (state.targets) {
        // A deleted target is remembered, as an undo may bring it back with no new rows.
        this.targets = new Map(
          state.targets.map((each) => [each.id, this.#target(each.id).describe(each)]),
        );
      }
      for (const [id, rows] of Object.entries(state.rows)) this.#target(Number(id)).take(rows);
      this.state = state;
    } catch (error) {
      this.state = { ...this.state, busy: false, problem: error.message };
    }
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.sync(), this.state.busy ? BUSY_POLL_MS : IDLE_POLL_MS);
    this.onChange();
  }

  #target(id) {
    if (!this.#known.has(id)) this.#known.set(id, new Target());
    return this.#known.get(id);
  }

  /** The other targets, with the one whose box is nearest on this frame first. */
  nearest(target, frame) {
    const [x, y] = target.at(frame)?.box ?? [0, 0];
    const distance = (other) => {
      const box = other.at(frame)?.box;
      return box ? Math.hypot(box[0] - x, box[1] - y) : Number.MAX_VALUE;
    };
    const others = [...this.targets.values()].filter((other) => other !== target);
    return others.sort((a, b) => distance(a) - distance(b));
  }

  /** Whether a frame is in a doubtful range of a target. While tracking, that is not known. */
  inDoubt(frame, target) {
    const holds = ([first, id, last]) => id === target?.id && first <= frame && frame <= last;
    return this.state.doubts?.some(holds) ?? true;
  }

  /** The doubtful range after (1) or before (-1) a target's frame, going round at the ends. */
  nextDoubt(frame, target, step) {
    const doubts = this.state.doubts ?? [];
    const here = doubts.findIndex(([first, id]) => first === frame && id === target?.id);
    const later = doubts.filter(([first]) => first < frame).length;
    const index = here >= 0 ? here + step : later + Math.min(step, 0);
    const [first, id] = doubts.at(index % doubts.length) ?? [];
    return this.targets.has(id) ? { frame: first, target: this.targets.get(id) } : null;
  }
}
