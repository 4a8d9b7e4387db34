// The settings in the header. Each one is a URL parameter; changing it asks the server.

import { button, div, el, select, showValue, span, watchTyping } from "./dom.js";

const DRAG_MS = 120;
const FEWEST_LETTERS = 5; // that a text field has room for
const MOST_LETTERS = 32;

/** A row of buttons of which one is pressed. @param {string} label @param {[string, string][]} options @param {(value: string) => void} onPick */
export function segmented(label, options, onPick) {
  const buttons = options.map(([value, text]) => button(text, () => onPick(value), { value }));
  const root = el(
    "div",
    { className: "segmented", role: "group", "aria-label": label },
    ...buttons,
  );
  const show = (/** @type {string} */ value) => {
    for (const one of buttons) one.ariaPressed = String(one.value === value);
  };
  return { root, show };
}

/** A button that opens a small panel. @param {string} label @param {...(Node | null | false)} items */
export function menu(label, ...items) {
  const root = el(
    "details",
    { className: "menu" },
    el("summary", {}, label),
    div("sheet", ...items),
  );
  root.addEventListener("focusout", (event) => {
    if (event.relatedTarget && !root.contains(/** @type {Node} */ (event.relatedTarget)))
      root.open = false;
  });
  return root;
}

/**
 * @param {Control} control @param {Send} send
 * @returns {{root: HTMLElement, show: (value: string, rejected?: string) => void}}
 */
export function buildControl({ kind, name, label, options, hint }, send) {
  const names = name.split(",");
  const change = (/** @type {string} */ value) => {
    const values = names.length > 1 ? value.split(",") : [value];
    send(Object.fromEntries(names.map((one, n) => [one, values[n]])));
  };
  if (kind === "buttons") {
    const { root, show } = segmented(label || hint, options, (value) => {
      show(value);
      change(value);
    });
    return {
      root: el("div", { className: "control", title: hint }, label && span("muted", label), root),
      show,
    };
  }
  if (kind === "range") return slider(label, options, change);
  const field =
    kind === "select"
      ? select(options, change)
      : el("input", { type: kind === "switch" ? "checkbox" : "text" });
  field.name = name;
  if (field instanceof HTMLInputElement) {
    watchTyping(field).onchange = () =>
      change(kind === "switch" ? String(field.checked) : field.value);
    field.placeholder = options[0]?.[0] ?? "";
    field.addEventListener("input", () => sizeToText(field));
    sizeToText(field);
  }
  const parts = kind === "switch" ? [field, label] : [span("muted", label), field];
  /** A slip stays in its field, to be mended. @param {string} value @param {string} [rejected] */
  const show = (value, rejected) => {
    const slip = kind === "text" ? rejected : undefined;
    field.ariaInvalid = String(slip !== undefined);
    if (kind === "switch") Reflect.set(field, "checked", value === "true");
    else showValue(field, slip ?? value);
    if (field instanceof HTMLInputElement) sizeToText(field);
  };
  return { root: el("label", { className: "control", title: hint }, ...parts), show };
}

/**
 * Makes a text field wide enough for its value and for its placeholder.
 * @param {HTMLInputElement} field
 */
function sizeToText(field) {
  const letters = Math.max(FEWEST_LETTERS, field.placeholder.length, field.value.length);
  field.style.setProperty("--letters", String(Math.min(letters, MOST_LETTERS)));
}

/** Sends while it is dragged. @param {string} label @param {[string, string][]} options @param {(value: string) => void} change */
function slider(label, options, change) {
  const input = el("input", { type: "range", max: options.length - 1 });
  const readout = span("name readout");
  let waiting = 0;
  const word = () => {
    readout.textContent = input.ariaValueText = options[input.valueAsNumber][1];
  };
  input.oninput = () => {
    word();
    if (waiting) return;
    waiting = window.setTimeout(() => {
      waiting = 0;
      change(options[input.valueAsNumber][0]);
    }, DRAG_MS);
  };
  const show = (/** @type {string} */ value) => {
    if (waiting) return; // it has moved on since
    input.valueAsNumber = options.findIndex(([one]) => one === value);
    word();
  };
  return {
    root: el("label", { className: "control" }, span("muted", label), input, readout),
    show,
  };
}
