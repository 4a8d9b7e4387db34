// Routes key presses to actions, except where the focused element has its own use for the key.

/** An action returns this to leave its key to the browser. */
export const NOT_HANDLED = Symbol("not handled");

// Selectors for the elements that have uses of their own for keys. Some are Streamlit's widgets.
const KERNEL_EDITOR = ".code textarea";
const USES_EVERY_KEY = "textarea, canvas, [contenteditable=true]";
const TEXT_FIELDS = "input:not([type=range], [type=checkbox]), [role=combobox]";
const SLIDERS_AND_TABS = ".header [type=range], [role=slider], [role=tab]";
const PRESSED_BY_SPACE = "button, summary, select, input[type=checkbox]";

/** @type {EventTarget | null} The control last clicked, until Tab moves the focus. */
let lastClicked = null;

/**
 * Runs an action for each key press that has one. The listener is on the document, because a click
 * on a Streamlit widget takes the focus away from the player.
 * @param {Record<string, () => unknown>} actions by the key's name, such as "Home" or "Ctrl+z"
 * @param {AbortSignal} signal ends the listening
 */
export function listenForKeys(actions, signal) {
  /** @param {PointerEvent} event */
  const onPointerDown = (event) => {
    const [target] = event.composedPath();
    lastClicked =
      target instanceof Element ? target.closest("button, summary, select, input") : null;
  };
  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    if (event.key === "Tab") lastClicked = null;
    const action = actions[keyName(event)];
    if (!action || event.altKey || focusedElementUses(event)) return;
    const outcome = action();
    if (outcome === NOT_HANDLED) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("pointerdown", onPointerDown, { signal, capture: true });
  document.addEventListener("keydown", onKeyDown, { signal, capture: true });
}

/**
 * Whether Control is down, or Command on a Mac.
 * @param {KeyboardEvent} event
 */
export const hasCtrlOrCommand = (event) => event.ctrlKey || event.metaKey;

/**
 * Names a key press, as in "Ctrl+Shift+z". Shift counts only with Control or an arrow, because
 * otherwise it may just be how a character such as "?" is typed.
 * @param {KeyboardEvent} event
 */
function keyName(event) {
  const parts = [];
  if (hasCtrlOrCommand(event)) parts.push("Ctrl");
  if (event.shiftKey && (hasCtrlOrCommand(event) || event.key.startsWith("Arrow")))
    parts.push("Shift");
  parts.push(event.key.length === 1 ? event.key.toLowerCase() : event.key);
  return parts.join("+");
}

/**
 * Whether the focused element has its own use for a key press.
 * @param {KeyboardEvent} event
 */
function focusedElementUses(event) {
  const [target] = event.composedPath();
  if (!(target instanceof HTMLElement)) return false;
  // In the kernel editor, the player's undo and redo replace the browser's.
  if (hasCtrlOrCommand(event) && target.matches(KERNEL_EDITOR)) return false;
  if (target.matches(USES_EVERY_KEY)) return true;
  // A presenter's clicker sends PageUp and PageDown, and must work whatever was clicked last.
  if (event.key.startsWith("Page")) return false;
  if (target.matches(TEXT_FIELDS)) return true;
  if (target.matches(SLIDERS_AND_TABS)) return /^(Arrow|Home|End)/.test(event.key);
  // Space presses a button that was reached with Tab. After a click on the button, Space goes to
  // the player instead, to play or pause.
  return event.key === " " && target.matches(PRESSED_BY_SPACE) && target !== lastClicked;
}
