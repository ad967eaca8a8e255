// What the stage and the timeline share.

export const FONT = "12px system-ui, sans-serif";

const theme = {};

/** A colour from the style sheet. */
export function colour(name) {
  theme[name] ||= getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  return theme[name];
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A cleared context that draws in CSS pixels, at the screen's resolution. */
export function freshContext(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
    Math.round(side * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { font: FONT, textBaseline: "middle" });
}

export function pointerAt(event, canvas) {
  const { left, top } = canvas.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

/** By how much a turn of the wheel zooms in. */
export const wheelZoom = (event) =>
  Math.exp(-clamp(event.deltaY * (event.deltaMode ? 33 : 1), -200, 200) / 400);

export const shortened = (text, most) =>
  [...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;
