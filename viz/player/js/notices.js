// The strip under the header that tells the viewer which of their requests was refused, and why.

import { button, div, el, setChildren, withCodeSpans } from "./dom.js";

/** Shows a few notices, each of one sentence, with a button that dismisses them all. */
export class Notices {
  constructor() {
    this.root = el("div", { className: "notices", role: "alert" });
    /** @type {string[]} The notices on the screen, oldest first. */
    this.sentences = [];
  }

  /**
   * Adds a notice. Of the earlier notices only the latest stays, so that at most two are shown.
   * @param {string} sentence
   */
  add(sentence) {
    const earlier = this.sentences.filter((other) => other !== sentence);
    this.show([...earlier.slice(-1), sentence]);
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
    const lines = div("", ...sentences.map((sentence) => div("", ...withCodeSpans(sentence))));
    const dismissButton = button("✕", () => this.show([]), { "aria-label": "Dismiss" });
    setChildren(this.root, lines, dismissButton);
  }
}
