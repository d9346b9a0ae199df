// Everything that comes from a stream reaches the page through `textContent`, never as markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** Setting the same text again would cost a layout, and make a screen reader repeat it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setData(element, key, value) {
  if (element.dataset[key] !== value) element.dataset[key] = value;
}

export const show = (element, shown) => element.toggleAttribute("hidden", !shown);

export const chosen = (id) => byId(id).querySelector(":checked").value;

export const isPressed = (id) => byId(id).getAttribute("aria-pressed") === "true";

export const setPressed = (id, pressed) => byId(id).setAttribute("aria-pressed", pressed);

/** Make `wanted` the children of `parent`, moving as few as will do, so that focus stays. */
export function arrange(parent, wanted) {
  const kept = new Set(wanted);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  wanted.forEach((child, at) => {
    if (parent.children[at] !== child) parent.insertBefore(child, parent.children[at] ?? null);
  });
}

/** A labelled number in a description list. */
export class Figure {
  #value = document.createTextNode("–");
  #unit = make("small");

  constructor(list, { label, unit = "", digits = 0, about = "" }) {
    this.element = make("div", "", make("dt", "", label), make("dd", "", this.#value, this.#unit));
    this.element.title = about;
    this.unit = unit;
    this.digits = digits;
    list.append(this.element);
  }

  /** A `remark`, such as "assumed", follows the unit. */
  set(value, remark = "") {
    const known = Number.isFinite(value);
    const degrees = this.unit === "°" ? "°" : "";
    setText(this.#value, known ? value.toFixed(this.digits) + degrees : "–");
    setText(this.#unit, known ? `${degrees ? "" : this.unit} ${remark}`.trim() : "");
  }
}
