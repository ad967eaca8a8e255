// The page's copy of the labels, kept in step with the server.

const SURE_FROM = 0.5; // confidence
const [BUSY_POLL_MS, IDLE_POLL_MS] = [120, 2000];
const COLOURS = ["#4cc2ff", "#ff8ad8", "#ffd866", "#7ee8c7", "#b8a1ff", "#ff9d73", "#c4ec6b"];
const DOUBTFUL = new Set(["unsure", "occluded", "lost"]);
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
    for (const [frame, x, y, width, height, confidence, status] of rows) {
      const kind = status === "tracking" && confidence < SURE_FROM ? "unsure" : status;
      this.#tracked[frame] = status && { kind, box: [x, y, width, height], confidence };
    }
  }

  /** Its `kind`, `box` and `confidence` on a frame, or undefined if that is not tracked. */
  at(frame) {
    if (this.absent.some(([first, last]) => first <= frame && frame <= last)) return ABSENT;
    return this.given.get(frame) ?? this.#tracked[frame];
  }

  doubtful(frame) {
    return DOUBTFUL.has(this.at(frame)?.kind);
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

  sync() {
    return this.#inTurn(() => this.#sync());
  }

  #inTurn(work) {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  async #sync() {
    try {
      const state = await ask(`state?revision=${this.state.revision}&edits=${this.state.edits}`);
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

  /** Where the next run of doubtful frames begins, in the direction of `step`, and whose it is. */
  nextDoubt(from, step, length) {
    for (let frame = from + step; frame >= 0 && frame < length; frame += step) {
      for (const target of this.targets.values()) {
        if (target.doubtful(frame) && !target.doubtful(frame - step)) return { frame, target };
      }
    }
    return null;
  }
}
