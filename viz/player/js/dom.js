// Small helpers for the page. Strings only ever become text nodes, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [props] properties, or attributes if the name has a hyphen
 * @param {...(Node | string | false | null | undefined)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, props = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(props)) {
    if (name.includes("-")) node.setAttribute(name, value);
    else Reflect.set(node, name, value);
  }
  if (children.length) fill(node, ...children);
  return node;
}

/** @param {Element} node @param {...(Node | string | false | null | undefined)} children */
export function fill(node, ...children) {
  node.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/** @param {string} className @param {...(Node | string | false | null | undefined)} children */
export const div = (className, ...children) => el("div", { className }, ...children);

/** @param {string} className @param {...(Node | string | false | null | undefined)} children */
export const span = (className, ...children) => el("span", { className }, ...children);

/** @param {string} label @param {() => void} onclick @param {Record<string, any>} [props] */
export const button = (label, onclick, props = {}) =>
  el("button", { type: "button", onclick, ...props }, label);

/**
 * An option with no value names a state, and cannot be picked.
 * @param {[string, string][]} options @param {(value: string) => void} onPick
 */
export function select(options, onPick) {
  const node = el(
    "select",
    {},
    ...options.map(([value, text]) => el("option", { value, disabled: !value }, text)),
  );
  node.onchange = () => onPick(node.value);
  return node;
}

/** @param {number} count */
export const upTo = (count) => [...Array(count).keys()];

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export const grouped = new Intl.NumberFormat("en").format;

/** @param {number} count @param {string} one @param {string} [many] */
export const plural = (count, one, many = `${one}s`) =>
  `${grouped(count)} ${count === 1 ? one : many}`;

/** A value from a matrix: six digits, but never fewer than its whole part has. @param {number} value */
export function numeral(value) {
  if (Number.isNaN(value)) return "?"; // garbage
  return String(+(Math.abs(value) < 1e5 ? value.toPrecision(6) : value.toFixed(1)));
}

/** @param {number} a @param {number} b */
export const product = (a, b) =>
  [a, b].map((factor) => (factor < 0 ? `(${numeral(factor)})` : numeral(factor))).join("·");

/** @param {Iterable<number>} values */
export const sortedSet = (values) => [...new Set(values)].sort((a, b) => a - b);

/**
 * Leaves a node alone that says this already: a rewrite costs a layout, and is read out again.
 * @param {Element} node @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @type {WeakSet<Element>} fields that hold something typed, but not yet entered */
const unfinished = new WeakSet();

/** @param {HTMLInputElement} field */
export function watchTyping(field) {
  field.addEventListener("input", () => unfinished.add(field));
  for (const end of ["change", "blur"]) field.addEventListener(end, () => unfinished.delete(field));
  return field;
}

/** Unless the viewer is typing there. @param {HTMLInputElement | HTMLSelectElement} field @param {string | number} value */
export function showValue(field, value) {
  if (!unfinished.has(field) && field.value !== String(value)) field.value = String(value);
}
