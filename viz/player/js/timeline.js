// The footer's strip with a tick for each frame (or each slide), and labels for as many as fit.

import { div, el, setChildren, span } from "./dom.js";
import { clamp } from "./numeric.js";

/** With more ticks than this, there is no room for gaps between them. */
const MAX_SEPARATE_TICKS = 60;

// A label's width is estimated, since measuring it would force a layout on every frame.
const CHARACTER_WIDTH_EM = 0.5;
const LABEL_SPACING_EM = 0.6;
/** How far a label, with its spacing, may reach past the strip's right end. */
const OVERHANG_EM = 0.5;

/**
 * Where the label of one position would lie, in pixels from the strip's left end.
 * @typedef {{position: number, left: number, right: number}} LabelExtent
 */

/** The strip. A position on it is the index of a frame or, in a deck of several slides, a slide. */
export class Timeline {
  /** @param {(position: number) => void} onSeek called with the index of the tick picked */
  constructor(onSeek) {
    this.onSeek = onSeek;
    /** An invisible slider, for the keyboard and for screen readers. */
    this.slider = el("input", { type: "range", "aria-label": "Position" });
    this.slider.oninput = () => onSeek(this.slider.valueAsNumber);
    this.ticks = div("ticks");
    this.labelRow = div("tick-labels");
    this.root = div("timeline", this.ticks, this.labelRow, this.slider);
    this.root.onpointerdown = (event) => {
      this.root.setPointerCapture(event.pointerId);
      this.seekToPointer(event);
    };
    this.root.onpointermove = (event) => {
      if (this.root.hasPointerCapture(event.pointerId)) this.seekToPointer(event);
    };
  }

  /** @param {PointerEvent} event */
  seekToPointer({ clientX }) {
    const { left, width } = this.ticks.getBoundingClientRect();
    const count = this.ticks.childElementCount;
    const position = clamp(Math.floor(((clientX - left) / width) * count), 0, count - 1);
    if (position !== this.slider.valueAsNumber) this.onSeek(position);
  }

  /**
   * Draws the ticks, filled up to the current position, and the labels that fit under them.
   * @param {string[]} labels one for each position
   * @param {number} current the index of the current position
   */
  show(labels, current) {
    // Measuring comes before any change, so that the browser need not lay the page out again.
    const em = Number.parseFloat(getComputedStyle(this.root).fontSize);
    const extents = labelExtents(labels, this.root.clientWidth, em);

    const count = labels.length;
    if (this.ticks.childElementCount !== count)
      setChildren(this.ticks, ...labels.map(() => span("")));
    this.ticks.style.gap = count > MAX_SEPARATE_TICKS ? "0" : "";
    for (const [position, tick] of [...this.ticks.children].entries()) {
      tick.className = position <= current ? "reached" : "";
    }
    Object.assign(this.slider, { max: count - 1, value: current, ariaValueText: labels[current] });

    const labelElements = labelsThatFit(extents, current).map(({ position, left }) => {
      const className = position === current ? "bold" : "muted";
      return el("span", { className, style: `left:${left}px` }, labels[position]);
    });
    setChildren(this.labelRow, ...labelElements);
  }
}

/**
 * Places each label at its tick, or further left if it would stick out of the strip.
 * @param {string[]} labels
 * @param {number} stripWidth in pixels
 * @param {number} em the font size in pixels
 * @returns {LabelExtent[]}
 */
function labelExtents(labels, stripWidth, em) {
  return labels.map((label, position) => {
    const width = (CHARACTER_WIDTH_EM * label.length + LABEL_SPACING_EM) * em;
    const tickLeft = (position * stripWidth) / labels.length;
    const left = Math.min(tickLeft, stripWidth - width + OVERHANG_EM * em);
    return { position, left, right: left + width };
  });
}

/**
 * Picks labels that do not overlap: the first, the last, and then any that fit. The current label
 * is then added, and removes any that it overlaps. Adding it last means that the same other labels
 * are picked on every frame, so that they do not jump about during playback.
 * @param {LabelExtent[]} extents
 * @param {number} current the index of the current position
 */
function labelsThatFit(extents, current) {
  /** @type {LabelExtent[]} */
  const picked = [];
  for (const candidate of [extents[0], extents[extents.length - 1], ...extents]) {
    if (picked.every((other) => areApart(candidate, other))) picked.push(candidate);
  }
  return [extents[current], ...picked.filter((other) => areApart(extents[current], other))];
}

/**
 * @param {LabelExtent} first
 * @param {LabelExtent} second
 */
const areApart = (first, second) => first.left >= second.right || first.right <= second.left;
