// The title row: the swap toggle, the page's settings and its actions.

import { actionButton } from "./card.js";
import { buildControl, menu, segmented } from "./controls.js";
import { button, div, el, fill, setText } from "./dom.js";

const MAX_UPLOAD = 400_000;

export class Header {
  /** @param {Send | null} send @param {(swap: boolean) => void} onSwap */
  constructor(send, onSwap) {
    this.send = send;
    this.onSwap = onSwap;
    this.title = el("h1");
    this.swapSlot = div("mono swap");
    this.settings = div("settings");
    this.root = div("header", this.title, this.swapSlot, this.settings);
    this.toggle = segmented("", [], () => {});
    /** @type {Map<string, ReturnType<typeof buildControl>>} */
    this.built = new Map();
    this.more = menu("More");
    this.upload = send && uploadButton(send);
  }

  /** @param {Deck} deck */
  setDeck({ controls, actions, editor }) {
    const { send } = this;
    if (!send) return;
    // A control is rebuilt only if it has itself changed, so that a drag or the focus survives.
    const old = this.built;
    this.built = new Map();
    const nodesOf = (/** @type {boolean} */ folded) =>
      controls
        .filter((control) => control.folded === folded)
        .map((control) => {
          const plan = JSON.stringify({ ...control, value: "" });
          const made = old.get(plan) ?? buildControl(control, send);
          this.built.set(plan, made);
          made.show(control.value);
          return made.root;
        });
    const focused = this.settings.querySelector(":focus")?.getAttribute("name");
    const folded = nodesOf(true);
    arrangeChildren(/** @type {Element} */ (this.more.lastChild), folded);
    arrangeChildren(this.settings, [
      ...nodesOf(false),
      editor && this.upload,
      ...actions.map((action) => actionButton(action, send)),
      folded.length > 0 && this.more,
    ]);
    if (focused && !this.settings.querySelector(":focus")) {
      /** @type {HTMLElement | null} */ (
        this.settings.querySelector(`[name="${focused}"]`)
      )?.focus();
    }
  }

  /** @param {Slide} slide @param {boolean} swap */
  show({ title, variants }, swap) {
    setText(this.title, title);
    const labels = variants.length > 1 ? variants.map((variant) => variant.label) : [];
    if (this.swapSlot.textContent !== labels.join("")) {
      this.toggle = segmented(
        "Mapping",
        labels.map((label, n) => [String(n > 0), label]),
        (value) => this.onSwap(value === "true"),
      );
      fill(this.swapSlot, labels.length > 0 && this.toggle.root);
    }
    this.toggle.show(String(swap));
  }
}

/** @param {Send} send */
function uploadButton(send) {
  const input = el("input", { type: "file", accept: ".py,.txt", hidden: true });
  input.onchange = async () => {
    const file = input.files?.[0];
    // One byte past the limit is enough for the server to refuse it in its own words.
    if (file) send({ upload: await file.slice(0, MAX_UPLOAD + 1).text() });
    input.value = "";
  };
  return div(
    "",
    input,
    button("Upload", () => input.click(), { className: "action" }),
  );
}

/**
 * Like replaceChildren, but never takes out a node that stays.
 * @param {Element} parent @param {(Element | false | null)[]} wanted
 */
function arrangeChildren(parent, wanted) {
  const nodes = /** @type {Element[]} */ (wanted.filter(Boolean));
  for (const child of [...parent.children]) if (!nodes.includes(child)) child.remove();
  for (const [n, node] of nodes.entries()) {
    if (parent.children[n] !== node) parent.insertBefore(node, parent.children[n] ?? null);
  }
}
