// Small helpers for the page's elements.

export const element = (id) => document.getElementById(id);
export const button = (command) => document.querySelector(`[data-do="${command}"]`);

export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
