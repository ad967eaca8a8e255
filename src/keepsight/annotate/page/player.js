// Which frame is shown: stepping, playing, and fetching the next frames before they are wanted.

import { fetchPicture } from "./server.js";

const [AHEAD, BEHIND, KEPT] = [6, 2, 12]; // frames
const SETTLE_MS = 80; // after a jump, as another often follows
const DRAFT = 1.6; // by how much a picture may be enlarged, when playing and just after a jump

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Player {
  wanted = 0;
  shown = 0;
  picture; // an ImageBitmap, perhaps smaller than the frame; null for a frame that does not decode
  playing = false;
  length = 1;
  #pictures = new Map(); // by frame: its `promise`, and the `reduction` that was asked for
  #step = 1;
  #loading;
  #fetching = 0;
  #settled = 0; // the time from which to fetch ahead
  #run;

  /** `density` gives how many of a frame's pixels lie along one of the screen's. */
  constructor({ onChange, onError, density }) {
    Object.assign(this, { onChange, onError, density });
  }

  /** The frame that the user means: its number is shown, and edits go to it. */
  get frame() {
    return this.playing ? this.shown : this.wanted;
  }

  /** Shows the first frame, which the server can give before it knows the video's length. */
  async begin() {
    this.#pictures.set(0, { promise: fetchPicture("frames/first"), reduction: 1 });
    this.picture = await this.#pictures.get(0).promise;
    this.onChange();
    return this.picture;
  }

  describe({ times, rate }) {
    this.length = times.length;
    this.times = times.map((time, frame) => time ?? frame / rate);
  }

  go(frame) {
    this.#stop();
    return this.#show(frame);
  }

  async toggle() {
    if (this.#run) return this.go(this.frame);
    const run = Symbol();
    this.#run = run;
    await this.#show(this.wanted === this.length - 1 ? 0 : this.wanted);
    this.playing = this.#run === run;
    this.onChange();
    // Every frame is shown, so a slow machine plays slowly.
    for (let due = performance.now(); this.#run === run && this.wanted < this.length - 1; ) {
      due = Math.max(
        due + 1000 * (this.times[this.wanted + 1] - this.times[this.wanted]),
        performance.now(),
      );
      await pause(due - performance.now());
      if (this.#run === run) await this.#show(this.wanted + 1);
    }
    if (this.#run === run) this.#stop();
    this.onChange();
  }

  #stop() {
    this.playing = false;
    this.#run = undefined;
  }

  #show(frame) {
    this.wanted = Math.min(Math.max(frame, 0), this.length - 1);
    const distance = this.wanted - this.shown;
    this.#step = distance < 0 && distance >= -KEPT ? -1 : 1;
    if (!this.playing) this.onChange();
    this.#loading ??= this.#load().finally(() => {
      this.#loading = undefined;
      if (this.shown !== this.wanted) return this.#show(this.wanted);
    });
    return this.#loading;
  }

  async #load() {
    try {
      while (this.shown !== this.wanted) {
        const [number, jump] = [this.wanted, this.#jumping];
        // One that was asked for ahead of time may have been put off, or have failed.
        const picture =
          (await this.#pictures.get(number)?.promise.catch(() => null)) ??
          (await this.#fetch(number, this.#reduction(jump || this.playing), ""));
        if (this.shown === this.wanted) break; // the user has stayed where they were
        Object.assign(this, { picture, shown: number });
        if (jump) {
          this.#settled = performance.now() + SETTLE_MS;
          setTimeout(this.onChange, SETTLE_MS + 1);
        }
        this.onChange();
        this.#forget();
      }
    } catch (error) {
      this.#stop();
      this.wanted = this.shown;
      this.onError(error);
    }
  }

  /** By how much the server may divide a picture's sides. */
  #reduction(draft) {
    return Math.max(1, Math.floor(this.density() * (draft ? DRAFT : 1)));
  }

  #fetch(number, reduction, query) {
    const promise = fetchPicture(`frames/${number}?reduce=${reduction}${query}`);
    this.#pictures.set(number, { promise, reduction });
    return promise;
  }

  /** Fetches a sharper picture if the one shown is too coarse, and then those around it. */
  async fetchAhead() {
    // With two at a time, the server decodes one frame while it encodes another.
    if (this.#fetching > Number(this.playing)) return;
    this.#fetching++;
    while (!this.#jumping && performance.now() >= this.#settled) {
      const reduction = this.#reduction(this.playing);
      const next = this.#missing(reduction);
      if (next === undefined) break;
      const picture = await this.#fetch(next, reduction, "&ahead").catch(() => undefined);
      if (next !== this.shown || !this.picture) continue;
      if (picture === null) this.#pictures.delete(next); // put off, so ask again
      this.picture = picture ?? this.picture;
      this.onChange();
    }
    this.#fetching--;
  }

  get #jumping() {
    return Math.abs(this.wanted - this.shown) > KEPT;
  }

  #missing(reduction) {
    const offsets = Array.from({ length: AHEAD }, (_, index) => index + 1);
    if (!this.playing) {
      offsets.splice(2, 0, ...offsets.slice(0, BEHIND).map((offset) => -offset));
      if (this.shown === this.wanted) offsets.unshift(0);
    }
    const held = (frame) => this.#pictures.get(frame)?.reduction <= reduction;
    return offsets
      .map((offset) => this.wanted + offset * this.#step)
      .find((frame) => frame >= 0 && frame < this.length && !held(frame));
  }

  #forget() {
    for (const [frame, { promise }] of this.#pictures) {
      if (Math.abs(frame - this.shown) > KEPT && frame !== this.wanted) {
        this.#pictures.delete(frame);
        promise.then(
          (bitmap) => bitmap?.close(),
          () => {},
        );
      }
    }
  }
}
