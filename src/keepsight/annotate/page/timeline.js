// A lane for each target, in which a bar's height is the confidence and its colour the status.

import { clamp, colour, freshContext, pointerAt, shortened, wheelZoom } from "./canvas.js";
import { element } from "./dom.js";

const [RULER, LANE, NAMES, RIGHT] = [26, 32, 130, 16]; // pixels
const FEWEST_FRAMES = 30;
// Where many frames share a pixel it shows the worst, so that one bad frame is never hidden.
const SEVERITY = { absent: 0, given: 1, tracking: 1, unsure: 2, occluded: 3, lost: 4 };

export class Timeline {
  #first = 0;
  #count = Infinity;
  #followed = 0;
  #drawn = ""; // it is drawn again only when the labels or the view change
  #revealed; // the target that was last scrolled to

  constructor(canvas, app) {
    Object.assign(this, { canvas, app });
    this.scroller = canvas.closest("#lanes");
    this.scroller.onscroll = () => app.changed();
    canvas.onpointerdown = (event) => {
      const [x, y] = pointerAt(event, canvas);
      const target = [...app.labels.targets.values()][y < RULER ? -1 : this.#laneAt(y)];
      if (target) app.select(target);
      if (x < NAMES - 10) return;
      canvas.setPointerCapture(event.pointerId);
      app.player.go(this.#nearBox(target, x) ?? this.#frameAt(x));
    };
    canvas.onpointermove = (event) => {
      if (canvas.hasPointerCapture(event.pointerId))
        app.player.go(this.#frameAt(pointerAt(event, canvas)[0]));
    };
    canvas.onwheel = (event) => {
      const [x] = pointerAt(event, canvas);
      if (x < NAMES) return; // there the wheel scrolls through the lanes
      event.preventDefault();
      this.#first += (event.deltaX * this.#count) / this.#width;
      this.zoomBy(wheelZoom(event), this.#frameAt(x));
    };
  }

  get #width() {
    return this.canvas.clientWidth - NAMES - RIGHT;
  }

  #x(frame) {
    return NAMES + ((frame - this.#first) * this.#width) / this.#count;
  }

  #frameAt(x) {
    return Math.floor(this.#first + ((x - NAMES) * this.#count) / this.#width);
  }

  #laneAt(y) {
    return Math.floor((y - RULER + this.scroller.scrollTop) / LANE);
  }

  #top(lane) {
    return RULER + lane * LANE - this.scroller.scrollTop;
  }

  /** Sizes the canvas to the lanes in view, and scrolls to a newly selected one. */
  #fit(targets) {
    const { canvas, scroller } = this;
    canvas.parentElement.style.height = `${RULER + Math.max(targets.length, 1) * LANE + 4}px`;
    const height = scroller.clientHeight;
    canvas.style.height = `${height}px`;
    if (this.app.selected !== this.#revealed) {
      this.#revealed = this.app.selected;
      const top = targets.indexOf(this.#revealed) * LANE;
      scroller.scrollTop = clamp(scroller.scrollTop, top + RULER + LANE + 4 - height, top);
    }
    return height;
  }

  #nearBox(target, x) {
    return [...(target?.given.keys() ?? [])].find(
      (frame) => Math.abs(this.#x(frame + 0.5) - x) < 5,
    );
  }

  zoomBy(factor, around = this.app.player.frame) {
    const { length } = this.app.player;
    const count = clamp(this.#count / factor, Math.min(FEWEST_FRAMES, length), length);
    this.#first = around - ((around - this.#first) * count) / this.#count;
    this.#count = count;
    this.app.changed();
  }

  draw() {
    const { player, labels, selected, marking, ready } = this.app;
    if (!ready) return;
    this.#count = Math.min(this.#count, player.length);
    const unseen = player.frame < this.#first || player.frame + 1 > this.#first + this.#count;
    if (unseen && player.frame !== this.#followed) this.#first = player.frame - this.#count / 2;
    this.#followed = player.frame;
    this.#first = clamp(this.#first, 0, player.length - this.#count);

    const targets = [...labels.targets.values()];
    const height = this.#fit(targets);
    const x = this.#x(player.frame + 0.5);
    element("playhead").style.translate = `${x}px`;
    element("playhead").hidden = x < NAMES || x > NAMES + this.#width;

    const view = [
      labels.state.revision,
      labels.state.edits,
      selected?.id,
      this.#first,
      this.#count,
      this.canvas.clientWidth,
      devicePixelRatio,
      height,
      marking && [marking.id, marking.from, player.frame],
      this.scroller.scrollTop,
    ].join();
    if (view === this.#drawn) return;
    this.#drawn = view;
    const pen = freshContext(this.canvas);
    this.#drawRuler(pen);
    pen.rect(0, RULER, this.canvas.clientWidth, height);
    pen.clip();
    const stop = Math.min(this.#laneAt(height) + 1, targets.length);
    for (let lane = this.#laneAt(RULER); lane < stop; lane++) {
      this.#drawLane(pen, targets[lane], this.#top(lane));
    }
    if (marking) {
      const [first, last] = [marking.from, player.frame].sort((a, b) => a - b);
      const [left, right] = [first, last + 1].map((frame) => Math.max(this.#x(frame), NAMES));
      const top = this.#top(targets.findIndex(({ id }) => id === marking.id));
      pen.fillStyle = `${colour("absent")}dd`;
      pen.fillRect(left, top, right - left, LANE - 4);
    }
  }

  #drawRuler(pen) {
    const least = (80 * this.#count) / this.#width;
    const power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
    const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= least);
    Object.assign(pen, { fillStyle: colour("quiet"), textAlign: "center" });
    for (
      let frame = Math.ceil(this.#first / step) * step;
      frame < this.#first + this.#count;
      frame += step
    ) {
      pen.fillText(frame, this.#x(frame + 0.5), 8);
      pen.fillRect(this.#x(frame + 0.5), 17, 1, 5);
    }
    Object.assign(pen, { fillStyle: colour("back"), textAlign: "left" });
    if (!this.app.selected) pen.fillRect(NAMES, RULER, this.#width, LANE - 4);
  }

  #drawLane(pen, target, top) {
    const [height, middle] = [LANE - 4, top + LANE / 2 - 2];
    pen.fillStyle = target.colour;
    pen.fillRect(12, middle - 5, 10, 10);
    pen.fillStyle = colour(target === this.app.selected ? "text" : "quiet");
    pen.fillText(shortened(target.name, 14), 29, middle + 1, NAMES - 38);
    pen.fillStyle = colour("back");
    pen.fillRect(NAMES, top, this.#width, height);
    for (const { x, width, kind, bar } of this.#bars(target, height)) {
      pen.fillStyle = colour(kind === "given" ? "tracking" : kind);
      pen.fillRect(x, top + height - bar, width, bar);
      if (SEVERITY[kind] > SEVERITY.tracking) {
        pen.fillStyle += "40";
        pen.fillRect(x, top, width, height - bar);
      }
    }
    Object.assign(pen, { fillStyle: colour("given"), strokeStyle: colour("back") });
    let last = -Infinity; // where the last mark is, as dense labels have many on a pixel
    for (const frame of target.given.keys()) {
      if (frame + 1 <= this.#first || frame >= this.#first + this.#count) continue;
      if (this.#x(frame) - last < 3) continue;
      last = this.#x(frame);
      const diamond = new Path2D(`M${this.#x(frame + 0.5)} ${middle - 7}l7 7l-7 7l-7 -7z`);
      pen.fill(diamond);
      pen.stroke(diamond);
    }
  }

  /** A lane's bars, with neighbours of one kind and height joined. */
  #bars(target, height) {
    const [bars, width] = [[], this.#width];
    const frameAt = (offset) => Math.floor(this.#first + (offset * this.#count) / width);
    for (let offset = 0; offset < width; offset++) {
      const { kind, confidence = 1 } =
        this.#worst(target, frameAt(offset), frameAt(offset + 1)) ?? {};
      const [bar, last] = [Math.max(Math.round(confidence * height), 4), bars.at(-1)];
      if (last && last.kind === kind && last.bar === bar) last.width++;
      else bars.push({ x: NAMES + offset, width: 1, kind, bar });
    }
    return bars.filter(({ kind }) => kind);
  }

  #worst(target, from, to) {
    const badness = ({ kind, confidence = 1 }) => SEVERITY[kind] - confidence / 2;
    let worst = target.at(from);
    for (let frame = from + 1; frame < to; frame++) {
      const here = target.at(frame);
      if (here && (!worst || badness(here) > badness(worst))) worst = here;
    }
    return worst;
  }
}
