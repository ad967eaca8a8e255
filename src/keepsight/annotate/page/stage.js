// The picture with its boxes: drawing, dragging, zooming and panning.

import { clamp, colour, freshContext, pointerAt, shortened, wheelZoom } from "./canvas.js";

const GRIP = 7; // screen pixels around an edge that take hold of it
const LEAST_DRAG = 3; // screen pixels; less is a click
const MARGIN = 12;
const INNER = 0.8; // the share of the view in which a target is kept

export class Stage {
  #pixelAspect = 1;
  #size = [16, 9];
  #zoom = 1; // over the scale that fits
  #centre = [0.5, 0.5]; // the point of the picture, from 0 to 1, in the middle of the view
  #followed; // the frame and the target that the view was last moved for
  #drag = null;
  #saving = null; // a dragged box stays where it was dropped until the server has it

  constructor(canvas, app) {
    Object.assign(this, { canvas, app });
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = () => this.#release();
    canvas.onpointercancel = () => this.cancel();
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(wheelZoom(event), pointerAt(event, canvas));
    };
  }

  describe({ width, height, pixelAspect = 1 }) {
    this.#size = [width, height];
    this.#pixelAspect = pixelAspect;
  }

  /** The picture's pixels along one of the device's. */
  get density() {
    return 1 / (Math.max(...this.scale) * devicePixelRatio);
  }

  /** Screen pixels for one of the picture's, across and down. */
  get scale() {
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight].map(
      (side) => side - 2 * MARGIN,
    );
    const fit = Math.min(width / (this.#size[0] * this.#pixelAspect), height / this.#size[1]);
    return [fit * this.#zoom * this.#pixelAspect, fit * this.#zoom];
  }

  get #middle() {
    return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
  }

  #toScreen(point) {
    const [scale, middle] = [this.scale, this.#middle];
    return point.map(
      (value, axis) => middle[axis] + (value - this.#centre[axis] * this.#size[axis]) * scale[axis],
    );
  }

  #toPicture(point) {
    const [scale, origin] = [this.scale, this.#toScreen([0, 0])];
    return point.map((value, axis) => (value - origin[axis]) / scale[axis]);
  }

  #onScreen([x, y, width, height]) {
    const [across, down] = this.scale;
    return [...this.#toScreen([x, y]), width * across, height * down];
  }

  /** Around a point on the screen, or else towards the selected box. */
  zoomBy(factor, around) {
    const box = this.app.selected?.at(this.app.player.shown)?.box;
    const point = around
      ? this.#toPicture(around)
      : box && [box[0] + box[2] / 2, box[1] + box[3] / 2];
    this.#zoom = clamp(this.#zoom * factor, 1, 64);
    this.#hold(point ?? this.#toPicture(this.#middle), around ?? this.#middle);
  }

  panBy(across, down) {
    this.#hold(this.#toPicture(this.#middle), [this.#middle[0] - across, this.#middle[1] - down]);
  }

  /** Puts a point of the picture at a point on the screen. It always covers its fitted place. */
  #hold(point, screen) {
    const [scale, middle, half] = [this.scale, this.#middle, 0.5 / this.#zoom];
    this.#centre = point.map((value, axis) => {
      const centre = value + (middle[axis] - screen[axis]) / scale[axis];
      return clamp(centre / this.#size[axis], half, 1 - half);
    });
    this.app.changed();
  }

  /** On a new frame or target, pans just far enough to have the selected box well in view. */
  #follow() {
    const { player, selected } = this.app;
    const [box, now] = [selected?.at(player.shown)?.box, `${player.shown} ${selected?.id}`];
    if (!box || now === this.#followed) return;
    this.#followed = now;
    if (this.#zoom === 1 || this.#drag) return;
    const place = this.#onScreen(box);
    const [across, down] = this.#middle.map((middle, axis) => {
      const off = place[axis] + place[axis + 2] / 2 - middle;
      const room = Math.abs(INNER * middle - place[axis + 2] / 2);
      return off - clamp(off, -room, room);
    });
    if (across || down) this.panBy(across, down);
  }

  /** Whether there was a drag to cancel. */
  cancel() {
    const drag = this.#drag;
    this.#drag = null;
    return Boolean(drag);
  }

  /** The target under a point, and for each axis which edge: -1, 1, or 0 for neither. */
  #gripAt(point) {
    const grips = [];
    for (const target of this.app.labels.targets.values()) {
      const box = target.at(this.app.player.shown)?.box;
      if (!box) continue;
      const place = this.#onScreen(box);
      const edges = point.map((value, axis) => {
        const [from, side] = [value - place[axis], place[axis + 2]];
        const inner = Math.min(GRIP, side / 4);
        if (from < -GRIP || from > side + GRIP) return NaN;
        return from < inner ? -1 : Number(from > side - inner);
      });
      const rank = target === this.app.selected && edges.some(Boolean) ? 0 : box[2] * box[3];
      if (!edges.includes(NaN)) grips.push({ target, box, edges, rank });
    }
    return grips.sort((a, b) => a.rank - b.rank)[0];
  }

  #aim(event) {
    const { tool, selected } = this.app;
    if (selected && (tool === "redraw" || event.shiftKey)) return { target: selected };
    if (tool === "draw") return {};
    const absent = selected?.at(this.app.player.shown)?.kind === "absent";
    return this.#gripAt(pointerAt(event, this.canvas)) ?? (absent ? { target: selected } : {});
  }

  #press(event) {
    const { player, ready } = this.app;
    const screen = pointerAt(event, this.canvas);
    const start = { screen, from: this.#toPicture(screen), frame: player.shown };
    this.canvas.setPointerCapture(event.pointerId);
    if (event.button !== 0) {
      this.#drag = { ...start, pans: true };
    } else if (ready && player.picture) {
      player.go(player.shown);
      this.#drag = { ...start, ...this.#aim(event) };
      if (this.#drag.target) this.app.select(this.#drag.target);
    }
  }

  #move(event) {
    const [drag, screen] = [this.#drag, pointerAt(event, this.canvas)];
    if (!drag) {
      const edges = this.#aim(event).edges;
      const side = edges && ["n", "", "s"][edges[1] + 1] + ["w", "", "e"][edges[0] + 1];
      this.canvas.style.cursor = !edges ? "crosshair" : side ? `${side}-resize` : "move";
    } else if (drag.pans) {
      this.#hold(drag.from, screen);
    } else if (
      drag.result ||
      Math.hypot(screen[0] - drag.screen[0], screen[1] - drag.screen[1]) >= LEAST_DRAG
    ) {
      drag.result = this.#dragged(drag, this.#toPicture(screen));
      this.app.changed();
    }
  }

  #dragged({ from, box, edges }, to) {
    const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
      if (!box)
        return [from[axis], to[axis]]
          .map((value) => clamp(value, 0, this.#size[axis]))
          .sort((a, b) => a - b);
      const moves = (edge) => !edges.some(Boolean) || edges[axis] === edge;
      const shift = to[axis] - from[axis];
      return [box[axis] + moves(-1) * shift, box[axis] + box[axis + 2] + moves(1) * shift].sort(
        (a, b) => a - b,
      );
    });
    return [left, top, right - left, bottom - top].map((value) => Math.round(value * 10) / 10);
  }

  async #release() {
    const drag = this.#drag;
    this.#drag = null;
    if (!drag?.result) return;
    this.#saving = drag;
    await this.app.place(drag.target, drag.frame, drag.result);
    if (this.#saving === drag) this.#saving = null;
    this.app.changed();
  }

  draw() {
    const { player, labels, selected } = this.app;
    const pen = freshContext(this.canvas);
    if (player.picture === undefined) return;
    this.#follow();
    // Dimmed, as it is not the frame whose number is shown.
    this.canvas.classList.toggle("waiting", player.shown !== player.frame);
    if (player.picture) {
      pen.imageSmoothingEnabled = this.scale[1] < 6;
      pen.drawImage(player.picture, ...this.#onScreen([0, 0, ...this.#size]));
    } else {
      Object.assign(pen, { fillStyle: colour("quiet"), textAlign: "center" });
      pen.fillText(`Frame ${player.shown} is damaged and does not decode.`, ...this.#middle);
    }
    const drag = [this.#drag, this.#saving].find(
      (each) => each?.result && each.frame === player.shown,
    );
    for (const target of [...labels.targets.values()].sort(
      (a, b) => (a === selected) - (b === selected),
    )) {
      const here =
        target === drag?.target ? { kind: "given", box: drag.result } : target.at(player.shown);
      if (here?.box) this.#drawBox(pen, here, target.colour, target.name, target === selected);
    }
    if (drag && !drag.target)
      this.#drawBox(pen, { kind: "given", box: drag.result }, colour("given"), "", false);
    this.canvas.dataset.frame = player.shown;
  }

  #drawBox(pen, { kind, box }, tint, name, selected) {
    const [x, y, width, height] = this.#onScreen(box);
    const sure = kind === "given" || kind === "tracking";
    pen.setLineDash(sure ? [] : [6, 5]);
    for (const [strokeStyle, lineWidth] of [
      ["#0008", 4],
      [tint, 2],
    ]) {
      Object.assign(pen, { strokeStyle, lineWidth }).strokeRect(x, y, width, height);
    }
    if (name) {
      const text =
        (kind === "given" ? "◆ " : "") + shortened(name, 32) + (sure ? "" : ` · ${kind}`);
      const top = y < 26 ? y + height + 5 : y - 23;
      pen.fillStyle = tint;
      pen.beginPath();
      pen.roundRect(x - 1, top, pen.measureText(text).width + 12, 18, 4);
      pen.fill();
      pen.fillStyle = colour("back");
      pen.fillText(text, x + 5, top + 10);
    }
    pen.fillStyle = colour("given");
    for (const across of selected ? [0, width] : []) {
      for (const down of [0, height]) pen.fillRect(x + across - 3, y + down - 3, 6, 6);
    }
  }
}
