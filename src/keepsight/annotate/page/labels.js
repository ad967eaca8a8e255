// The page's copy of the labels, kept in step with the server.

const [BUSY_POLL_MS, IDLE_POLL_MS] = [120, 2000];
const COLOURS = ["#4cc2ff", "#ff8ad8", "#ffd866", "#7ee8c7", "#b8a1ff", "#ff9d73", "#c4ec6b"];
const ABSENT = { kind: "absent" };

export async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(path, body && { ...post, body: JSON.stringify(body) }).catch(
    () => null,
  );
  const answer = await response?.json().catch(() => null);
  if (response?.ok) return answer;
  throw new Error(answer?.error ?? "Keepsight does not answer. Run the command again to go on.");
}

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

  /** Resolves once the change is saved and shown. */
  edit(edit) {
    this.saving++;
    return this.#inTurn(async () => {
      try {
        await ask("edit", edit);
      } finally {
        this.saving--;
        await this.#sync();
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
      const state = await ask(`state?revision=${revision}&edits=${edits}${doubts ? "&doubts" : ""}`);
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
