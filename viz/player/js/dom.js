// Builds and updates elements. A child that is a string becomes a text node, never markup.

/**
 * A child of an element. Falsy children are skipped, so `condition && node` is an optional child.
 * @typedef {Node | string | false | null | undefined} Child
 */

/**
 * Creates an element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [props] properties, or attributes if hyphenated, as "aria-label" is
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, props = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(props)) {
    if (name.includes("-")) node.setAttribute(name, value);
    else Reflect.set(node, name, value);
  }
  if (children.length) setChildren(node, ...children);
  return node;
}

/**
 * Replaces an element's children.
 * @param {Element} node @param {...Child} children
 */
export function setChildren(node, ...children) {
  node.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * Joins CSS class names, and skips the falsy ones.
 * @param {...(string | false)} names
 */
export const classes = (...names) => names.filter(Boolean).join(" ");

/**
 * Creates a <div>, as in `div("muted large", "some text", otherElement)`.
 * @param {string} className @param {...Child} children
 */
export const div = (className, ...children) => el("div", { className }, ...children);

/** @param {string} className @param {...Child} children */
export const span = (className, ...children) => el("span", { className }, ...children);

/** @param {string} label @param {() => void} onclick @param {Record<string, any>} [props] */
export const button = (label, onclick, props = {}) =>
  el("button", { type: "button", onclick, ...props }, label);

/**
 * Creates a drop-down list. An option with an empty value can be shown, but not picked.
 * @param {[string, string][]} options each option's value and text
 * @param {(value: string) => void} onPick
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

/**
 * Sets an element's text only if it differs, because a rewrite costs a layout and makes a screen
 * reader repeat the text.
 * @param {Element} node @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @type {WeakSet<Element>} Fields whose text has been typed but not yet entered. */
const fieldsBeingEdited = new WeakSet();

/**
 * Keeps `setValueUnlessTyping` from overwriting what the viewer is typing. Returns the field.
 * @param {HTMLInputElement} field
 */
export function protectWhileTyping(field) {
  field.addEventListener("input", () => fieldsBeingEdited.add(field));
  field.addEventListener("change", () => fieldsBeingEdited.delete(field));
  field.addEventListener("blur", () => fieldsBeingEdited.delete(field));
  return field;
}

/**
 * Sets a field's value, unless the viewer is typing in that field.
 * @param {HTMLInputElement | HTMLSelectElement} field @param {string | number} value
 */
export function setValueUnlessTyping(field, value) {
  if (!fieldsBeingEdited.has(field) && field.value !== String(value)) field.value = String(value);
}

/**
 * Splits a sentence into nodes, with each name that is between backticks in the font of code.
 * @param {string} sentence
 */
export function withCodeSpans(sentence) {
  // Splitting on a group puts the text between backticks at the odd places.
  return sentence.split(/`([^`]+)`/).map((part, n) => (n % 2 ? span("mono", part) : part));
}
