// The strip of frames (or slides) with their names. An unseen slider serves the keyboard.

import { clamp, div, el, fill, span } from "./dom.js";

export class Timeline {
  /** @param {(position: number) => void} onSeek */
  constructor(onSeek) {
    this.input = el("input", { type: "range", "aria-label": "Position" });
    this.input.oninput = () => onSeek(this.input.valueAsNumber);
    this.ticks = div("ticks");
    this.names = div("names");
    this.root = div("timeline", this.ticks, this.names, this.input);
    const scrub = (/** @type {PointerEvent} */ { clientX }) => {
      const { left, width } = this.ticks.getBoundingClientRect();
      const count = this.ticks.childElementCount;
      const position = clamp(Math.floor(((clientX - left) / width) * count), 0, count - 1);
      if (position !== this.input.valueAsNumber) onSeek(position);
    };
    this.root.onpointerdown = (event) => {
      this.root.setPointerCapture(event.pointerId);
      scrub(event);
    };
    this.root.onpointermove = (event) =>
      this.root.hasPointerCapture(event.pointerId) && scrub(event);
  }

  /** @param {string[]} labels @param {number} position */
  show(labels, position) {
    const count = labels.length;
    const em = Number.parseFloat(getComputedStyle(this.root).fontSize);
    const width = this.root.clientWidth;
    if (this.ticks.childElementCount !== count) fill(this.ticks, ...labels.map(() => span("")));
    this.ticks.style.gap = count > 60 ? "0" : "";
    for (const [n, tick] of [...this.ticks.children].entries())
      tick.className = n <= position ? "past" : "";
    Object.assign(this.input, { max: count - 1, value: position, ariaValueText: labels[position] });

    // As many names as fit side by side, the current one first.
    const place = (/** @type {number} */ n) => {
      const size = (0.5 * labels[n].length + 0.6) * em;
      const left = Math.min((n * width) / count, width - size + 0.5 * em);
      return { n, left, right: left + size };
    };
    /** @type {ReturnType<typeof place>[]} */
    const regular = [];
    for (const next of [0, count - 1, ...labels.keys()].map(place)) {
      if (regular.every((other) => next.left >= other.right || next.right <= other.left))
        regular.push(next);
    }
    const now = place(position);
    const shown = [
      now,
      ...regular.filter((other) => now.left >= other.right || now.right <= other.left),
    ];
    fill(
      this.names,
      ...shown.map(({ n, left }) =>
        el(
          "span",
          { className: n === position ? "name" : "muted", style: `left:${left}px` },
          labels[n],
        ),
      ),
    );
  }
}
