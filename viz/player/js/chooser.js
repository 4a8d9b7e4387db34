// Picks the block, the warp, the thread and the zoom.

import { clamp, div, el, fill, select, showValue, span, upTo, watchTyping } from "./dom.js";

export class Chooser {
  /** @param {(change: Partial<State>) => void} onChange */
  constructor(onChange) {
    /** @type {import("./scene.js").Scene | null} */
    this.scene = null;
    const choose = (/** @type {number} */ inBlock) => {
      const size = this.scene?.blockSize ?? 1;
      onChange({
        thread: Number(this.block.value) * size + clamp(Math.floor(inBlock) || 0, 0, size - 1),
      });
    };
    this.block = select([], () => choose(this.thread.valueAsNumber));
    this.warp = watchTyping(el("input", { type: "number", min: 0 }));
    this.thread = watchTyping(el("input", { type: "number", min: 0 }));
    this.warp.onchange = () =>
      choose(32 * this.warp.valueAsNumber + (this.thread.valueAsNumber % 32));
    this.thread.onchange = () => choose(this.thread.valueAsNumber);
    this.zoom = select(
      ["auto", "all", "block", "warp", "thread"].map((zoom) => [zoom, zoom]),
      (zoom) => onChange({ zoom }),
    );
    const fields = Object.entries({
      Block: this.block,
      Warp: this.warp,
      Thread: this.thread,
      Zoom: this.zoom,
    });
    this.root = div(
      "chooser",
      ...fields.map(([name, field]) =>
        el("label", { className: "control" }, span("muted", name), field),
      ),
    );
  }

  /** @param {import("./scene.js").Scene} scene @param {State} state */
  show(scene, { thread, zoom }) {
    if (scene !== this.scene) {
      this.scene = scene;
      fill(
        this.block,
        ...upTo(scene.blocks).map((value) => el("option", { value }, scene.blockName(value))),
      );
      this.warp.max = String(scene.warps - 1);
      this.thread.max = String(scene.blockSize - 1);
    }
    this.block.value = String(scene.blockOf(thread));
    showValue(this.warp, scene.warpOf(thread));
    showValue(this.thread, thread % scene.blockSize);
    this.zoom.value = zoom;
  }
}
