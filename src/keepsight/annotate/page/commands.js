// What the keys and buttons do. The help dialog is made from the same table.

import { button, element } from "./dom.js";

const PAN = 80; // screen pixels

/** Rows of a description and, for each of its keys, the command's name and what it does. */
function table(app) {
  const { player, stage, timeline } = app;
  const step = (frames) => () => player.go(player.frame + frames);
  return [
    ["Play or pause", ["Space", "play", () => player.toggle()]],
    ["One frame back or on", ["←", "back", step(-1)], ["→", "forward", step(1)]],
    ["Ten frames", ["Shift+←", "", step(-10)], ["Shift+→", "", step(10)]],
    ["A hundred frames", ["PageUp", "", step(-100)], ["PageDown", "", step(100)]],
    ["The first or last frame", ["Home", "", step(-Infinity)], ["End", "", step(Infinity)]],
    [
      "The next or previous doubtful range",
      ["D", "doubt", () => app.toDoubt(1)],
      ["Shift+D", "", () => app.toDoubt(-1)],
    ],
    ["Accept this doubtful range as right", ["Y", "accept", () => app.accept()]],
    ["Your previous or next box", ["[", "", () => app.toBox(-1)], ["]", "", () => app.toBox(1)]],
    ["Select a target", ["↑", "", () => app.selectNext(-1)], ["↓", "", () => app.selectNext(1)]],
    ["Draw a new target, even inside a box", ["N", "draw", () => app.useTool("draw")]],
    ["Redraw the selected box", ["R", "redraw", () => app.useTool("redraw")]],
    ["Keep the tracker's box as yours, or remove yours", ["K", "keep", () => app.toggleBox()]],
    ["Begin, end or remove an absence", ["A", "absent", () => app.toggleAbsence()]],
    ["Split the target at this frame", ["S", "split", () => app.split()]],
    ["Merge another target into it", ["M", "merge", () => app.merge()]],
    ["Swap it with another from this frame on", ["W", "swap", () => app.swap()]],
    ["Delete the target", ["Shift+Delete", "", () => app.remove(app.selected)]],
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
    ["Export", ["E", "export", () => app.dialogs.openExport()]],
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

// Held down, these would undo their own work, or go on to the next target.
const ONCE = new Set(["K", "A", "Y", "S", "Shift+Delete", "Space"]);

/** Whether a key is for the frame field, and not for the video. */
function editsNumber(key, typed) {
  return /^(\d|↑|↓|Shift\+Delete)$/.test(key) || (typed && /(←|→|Home|End)$/.test(key));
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
      button(name)?.addEventListener("click", (event) => {
        if (event.detail) event.currentTarget.blur(); // so that Space plays, and presses nothing
        if (event.detail > 1 && ONCE.has(key) && key !== "Space") return;
        run();
      });
    }
  }

  const field = element("frame");
  let typed = false; // whether the field has digits that the user is still typing
  field.addEventListener("input", (event) => {
    typed = /^(insertText|insertFromPaste|delete)/.test(event.inputType ?? "");
  });
  field.addEventListener("blur", () => {
    typed = false;
  });

  addEventListener("keydown", (event) => {
    const [key, { target }] = [keyOf(event), event];
    if (
      document.querySelector("dialog[open]") ||
      (key === "Space" && target.matches("button:not(dialog *)"))
    )
      return;
    if (target === field) {
      if (key === "Escape") field.value = app.player.frame;
      if (editsNumber(key, typed) || !(key === "Enter" || byKey.has(key))) return;
      field.blur();
      if (key === "Escape") return;
    } else if (target.matches("#targets input")) return;
    if (!byKey.has(key)) return;
    event.preventDefault();
    if (!(event.repeat && ONCE.has(key))) byKey.get(key)();
  });
}
