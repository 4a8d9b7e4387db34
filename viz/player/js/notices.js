// The strip under the header that tells the viewer which of their requests was refused, and why.

import { button, div, el, fill } from "./dom.js";

export class Notices {
  constructor() {
    this.root = el("div", { className: "notices", role: "alert" });
    /** @type {string[]} The notices on the screen, oldest first. */
    this.sentences = [];
  }

  /**
   * Shows a new notice under the most recent different one, and drops any older ones.
   * @param {string} sentence
   */
  add(sentence) {
    const others = this.sentences.filter((other) => other !== sentence);
    this.show([...others.slice(-1), sentence]);
  }

  /**
   * Replaces all the notices.
   * @param {string[]} sentences
   */
  show(sentences) {
    this.sentences = sentences;
    if (!sentences.length) {
      this.root.replaceChildren();
      return;
    }
    const lines = div("", ...sentences.map((sentence) => div("", sentence)));
    const dismissButton = button("✕", () => this.show([]), { "aria-label": "Dismiss" });
    fill(this.root, lines, dismissButton);
  }
}
