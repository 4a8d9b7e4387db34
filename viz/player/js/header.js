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
    /** @type {((value: string) => void)[]} */
    this.shows = [];
    this.toggle = segmented("", [], () => {});
    this.built = "";
  }

  /** Rebuilds only when the controls themselves change, so that focus stays where it is. @param {Deck} deck */
  setDeck({ controls, actions, editor }) {
    const { send } = this;
    if (!send) return;
    const plan = JSON.stringify([controls.map((control) => ({ ...control, value: "" })), actions]);
    if (plan !== this.built) {
      this.built = plan;
      const focused = this.settings.querySelector(":focus")?.getAttribute("name");
      const wasOpen = !!this.settings.querySelector("details[open]");
      const built = controls.map((control) => ({ ...control, ...buildControl(control, send) }));
      this.shows = built.map((control) => control.show);
      const folded = built.filter((control) => control.folded).map((control) => control.root);
      fill(
        this.settings,
        ...built.filter((control) => !control.folded).map((control) => control.root),
        editor && uploadButton(send),
        ...actions.map((action) => actionButton(action, send)),
        folded.length > 0 && Object.assign(menu("More", ...folded), { open: wasOpen }),
      );
      /** @type {HTMLElement | null} */ (
        this.settings.querySelector(`[name="${focused}"]`)
      )?.focus();
    }
    for (const [n, { value }] of controls.entries()) this.shows[n](value);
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
