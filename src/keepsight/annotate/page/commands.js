// What the keys and buttons do. The help dialog is made from the same table.

import { element } from "./panels.js";

const PAN = 80; // screen pixels

/** Rows of a description and, for each of its keys, the command's name and what it does. */
function table(app) {
  const { player, stage, timeline } = app;
  const step = (frames) => () => player.go(player.wanted + frames);
  return [
    ["Play or pause", ["Space", "play", () => player.toggle()]],
    ["One frame back or on", ["←", "back", step(-1)], ["→", "forward", step(1)]],
    ["Ten frames", ["Shift+←", "", step(-10)], ["Shift+→", "", step(10)]],
    ["A hundred frames", ["PageUp", "", step(-100)], ["PageDown", "", step(100)]],
    ["The first or last frame", ["Home", "", step(-Infinity)], ["End", "", step(Infinity)]],
    [
      "The next or previous doubtful frame",
      ["D", "doubt", () => app.toDoubt(1)],
      ["Shift+D", "", () => app.toDoubt(-1)],
    ],
    ["Your previous or next box", ["[", "", () => app.toBox(-1)], ["]", "", () => app.toBox(1)]],
    ["Select a target", ["↑", "", () => app.selectNext(-1)], ["↓", "", () => app.selectNext(1)]],
    ["Draw a new target, even inside a box", ["N", "draw", () => app.useTool("draw")]],
    ["Redraw the selected box", ["R", "redraw", () => app.useTool("redraw")]],
    ["Keep the tracker's box as yours, or remove yours", ["K", "keep", () => app.toggleBox()]],
    ["Begin, end or remove an absence", ["A", "absent", () => app.toggleAbsence()]],
    [
      "Zoom in, out, or to fit",
      ["+", "zoomIn", () => stage.zoomBy(1.5)],
      ["-", "zoomOut", () => stage.zoomBy(1 / 1.5)],
      ["0", "fit", () => stage.zoomBy(0)],
    ],
    [
      "Pan the picture",
      ["Ctrl+←", "", () => stage.panBy(-PAN, 0)],
      ["Ctrl+→", "", () => stage.panBy(PAN, 0)],
      ["Ctrl+↑", "", () => stage.panBy(0, -PAN)],
      ["Ctrl+↓", "", () => stage.panBy(0, PAN)],
    ],
    [
      "Zoom the timeline in or out",
      ["T", "", () => timeline.zoomBy(2)],
      ["Shift+T", "", () => timeline.zoomBy(0.5)],
    ],
    [
      "Undo or redo",
      ["Ctrl+Z", "undo", () => app.edit({ action: "undo" })],
      ["Ctrl+Shift+Z", "redo", () => app.edit({ action: "redo" })],
    ],
    ["Export", ["E", "export", () => element("export").showModal()]],
    ["Cancel", ["Escape", "", () => app.cancel()]],
    ["This list", ["?", "help", () => element("help").showModal()]],
  ];
}

const NAMES = {
  " ": "Space",
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  "=": "+",
};

function keyOf(event) {
  const key = NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  // Some keyboards need Shift or AltGr for a sign or a digit.
  const control = event.metaKey || (event.ctrlKey && !event.altKey);
  const sign = /^[[\]+?0-]$/.test(key);
  return [
    control && "Ctrl",
    !sign && event.altKey && "Alt",
    !sign && event.shiftKey && "Shift",
    key,
  ]
    .filter(Boolean)
    .join("+");
}

export function bindCommands(app) {
  const byKey = new Map();
  for (const [description, ...commands] of table(app)) {
    const [term, meaning] = ["dt", "dd"].map((tag) => document.createElement(tag));
    meaning.textContent = description;
    element("help").querySelector("dl").append(term, meaning);
    for (const [key, name, run] of commands) {
      byKey.set(key, run);
      term.append(Object.assign(document.createElement("kbd"), { textContent: key }));
      const button = document.querySelector(`[data-do="${name}"]`);
      button?.addEventListener("click", (event) => {
        if (event.detail) button.blur(); // so that Space plays, and does not press it again
        run();
      });
    }
  }

  addEventListener("keydown", (event) => {
    const key = keyOf(event);
    if (
      document.querySelector("dialog[open]") ||
      (key === "Space" && event.target.matches("button"))
    )
      return;
    if (event.target.matches("input")) {
      if (!event.isComposing && (key === "Enter" || key === "Escape")) event.target.blur();
    } else if (byKey.has(key)) {
      event.preventDefault();
      byKey.get(key)();
    }
  });
}
