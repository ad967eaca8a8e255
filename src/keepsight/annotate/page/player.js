// Which frame is shown: stepping, playing, and fetching the next frames before they are wanted.

const [AHEAD, BEHIND, KEPT] = [6, 2, 12]; // frames
const SETTLE_MS = 80; // after a jump, as another often follows

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Player {
  wanted = 0;
  shown = 0;
  picture; // an ImageBitmap; null for a frame that does not decode
  playing = false;
  length = 1;
  #pictures = new Map();
  #step = 1;
  #loading = false;
  #fetching = false;
  #run;

  constructor(onChange, onError) {
    Object.assign(this, { onChange, onError });
  }

  /** Shows the first frame, which the server can give before it knows the video's length. */
  async begin() {
    this.#pictures.set(0, fetchPicture("frames/first"));
    this.picture = await this.#pictures.get(0);
    this.onChange();
  }

  describe({ times, rate }) {
    this.length = times.length;
    this.times = times.map((time, frame) => time ?? frame / rate);
    this.#fetchAhead();
  }

  go(frame) {
    this.#stop();
    return this.#show(frame);
  }

  async toggle() {
    if (this.playing) return this.go(this.shown);
    const run = (this.#run = Symbol());
    this.playing = true;
    if (this.shown === this.length - 1) await this.#show(0);
    this.onChange();
    // Every frame is shown, so a slow machine plays slowly.
    for (let due = performance.now(); this.#run === run && this.wanted < this.length - 1;) {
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

  async #show(frame) {
    this.wanted = Math.min(Math.max(frame, 0), this.length - 1);
    const distance = this.wanted - this.shown;
    this.#step = distance < 0 && distance >= -KEPT ? -1 : 1;
    this.onChange();
    if (this.#loading) return;
    this.#loading = true;
    try {
      while (this.shown !== this.wanted) {
        const number = this.wanted;
        // One that was asked for ahead of time may have been put off, or have failed.
        const picture =
          (await this.#pictures.get(number)?.catch(() => null)) ?? (await this.#fetch(number, ""));
        Object.assign(this, { picture, shown: number });
        this.onChange();
        this.#forget();
      }
    } catch (error) {
      this.#stop();
      this.wanted = this.shown;
      this.onError(error);
    }
    this.#loading = false;
    setTimeout(() => this.#fetchAhead(), Math.abs(distance) > KEPT ? SETTLE_MS : 0);
  }

  #fetch(number, query) {
    this.#pictures.set(number, fetchPicture(`frames/${number}${query}`));
    return this.#pictures.get(number);
  }

  async #fetchAhead() {
    if (this.#fetching) return;
    this.#fetching = true;
    for (let next; !this.#jumping && (next = this.#missing()) !== undefined;) {
      await this.#fetch(next, "?ahead").catch(() => {});
    }
    this.#fetching = false;
  }

  get #jumping() {
    return Math.abs(this.wanted - this.shown) > KEPT;
  }

  #missing() {
    const offsets = Array.from({ length: AHEAD }, (_, index) => index + 1);
    if (!this.playing) offsets.splice(2, 0, ...offsets.slice(0, BEHIND).map((offset) => -offset));
    return offsets
      .map((offset) => this.wanted + offset * this.#step)
      .find((frame) => frame >= 0 && frame < this.length && !this.#pictures.has(frame));
  }

  #forget() {
    for (const [frame, picture] of this.#pictures) {
      if (Math.abs(frame - this.shown) > KEPT && frame !== this.wanted) {
        this.#pictures.delete(frame);
        picture.then(
          (bitmap) => bitmap?.close(),
          () => {},
        );
      }
    }
  }
}

async function fetchPicture(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error((await response.json()).error);
  return response.status === 204 ? null : createImageBitmap(await response.blob());
}
