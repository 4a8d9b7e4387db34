// The line under the header that says what was not done, and why.

import { button, div, el, fill } from "./dom.js";

export class Notices {
  constructor() {
    this.root = el("div", { className: "notices", role: "alert" });
    /** @type {string[]} */
    this.sentences = [];
  }

  /** @param {string} sentence */
  add(sentence) {
    this.show([...this.sentences.filter((other) => other !== sentence).slice(-1), sentence]);
  }

  /** @param {string[]} sentences */
  show(sentences) {
    this.sentences = sentences;
    const close = button("✕", () => this.show([]), { "aria-label": "Dismiss" });
    const words = div("", ...sentences.map((sentence) => div("", sentence)));
    fill(this.root, ...(sentences.length ? [words, close] : []));
  }
}
