// The row of fields above the picture: Block, Warp, Thread and Zoom. They choose which thread of
// the scene (a traced launch) the picture follows. `state.thread` counts through all blocks.

import {
  div,
  el,
  protectWhileTyping,
  select,
  setChildren,
  setValueUnlessTyping,
  span,
} from "./dom.js";
import { clamp, range } from "./numeric.js";
import { WARP_SIZE } from "./scene.js";

/** @import { Scene } from "./scene.js" */

/** Whose part of the matrix C is shown. "auto" shows all of a small C, or else one block's. */
const ZOOM_LEVELS = ["auto", "all", "block", "warp", "thread"];

/** @param {string} label @param {HTMLElement} field */
const labelled = (label, field) =>
  el("label", { className: "control" }, span("muted", label), field);

/** Lets the viewer choose the block, warp and thread that the picture follows, and its zoom. */
export class Chooser {
  /** @param {(change: Partial<State>) => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
    /** @type {Scene | null} The scene from which the list of blocks and the maxima were set. */
    this.scene = null;
    this.blockField = select([], () => this.chooseThread(this.threadField.valueAsNumber));
    this.warpField = protectWhileTyping(el("input", { type: "number", min: 0 }));
    this.warpField.onchange = () => {
      const lane = this.threadField.valueAsNumber % WARP_SIZE;
      this.chooseThread(WARP_SIZE * this.warpField.valueAsNumber + lane);
    };
    this.threadField = protectWhileTyping(el("input", { type: "number", min: 0 }));
    this.threadField.onchange = () => this.chooseThread(this.threadField.valueAsNumber);
    this.zoomField = select(
      ZOOM_LEVELS.map((zoom) => [zoom, zoom]),
      (zoom) => onChange({ zoom }),
    );
    this.root = div(
      "chooser",
      labelled("Block", this.blockField),
      labelled("Warp", this.warpField),
      labelled("Thread", this.threadField),
      labelled("Zoom", this.zoomField),
    );
  }

  /**
   * Chooses the thread of the selected block that is nearest to a typed index.
   * @param {number} typedIndex NaN if a field is empty
   */
  chooseThread(typedIndex) {
    const blockSize = this.scene?.blockSize ?? 1;
    const indexInBlock = clamp(Math.floor(typedIndex) || 0, 0, blockSize - 1);
    this.onChange({ thread: Number(this.blockField.value) * blockSize + indexInBlock });
  }

  /**
   * Shows the chosen thread and the zoom in the fields.
   * @param {Scene} scene @param {State} state
   */
  show(scene, { thread, zoom }) {
    if (scene !== this.scene) {
      this.scene = scene;
      const blocks = range(scene.blockCount);
      setChildren(
        this.blockField,
        ...blocks.map((n) => el("option", { value: n }, scene.blockName(n))),
      );
      this.warpField.max = String(scene.warpsPerBlock - 1);
      this.threadField.max = String(scene.blockSize - 1);
    }
    this.blockField.value = String(scene.blockOf(thread));
    setValueUnlessTyping(this.warpField, scene.warpOf(thread));
    setValueUnlessTyping(this.threadField, scene.indexInBlock(thread));
    this.zoomField.value = zoom;
  }
}
