// Writes the values that the code panel shows beside the kernel's lines, as a debugger would.
// A `scene` is a traced launch, cut into frames. `state` has the current frame's index and the
// chosen thread, which is the one that the viewer follows.

import { formatValue, productText } from "./format.js";
import { ABSENT } from "./scene.js";

/** @import { Scene } from "./scene.js" */

/**
 * Returns the text to show beside each line for the chosen thread: the latest values of the line's
 * variables, the value that the line stores in this frame, or its multiply-add.
 * @param {Scene} scene @param {State} state
 * @returns {Map<number, string>} the text, by line of the traced kernel
 */
export function liveValues(scene, state) {
  const { thread } = state;
  const frame = scene.frames[state.frame];
  /**
   * For each line, its values by prefix, such as "k = ".
   * @type {Map<number, Map<string, number>>}
   */
  const valuesByLine = new Map();
  /**
   * @param {number} line
   * @param {string} prefix
   * @param {Ref} ref a vector with each thread's value
   */
  const record = (line, prefix, ref) => {
    const value = scene.threadValue(ref, thread);
    if (value === ABSENT) return; // the thread did not run this line
    const values = valuesByLine.get(line) ?? new Map();
    values.set(prefix, value);
    valuesByLine.set(line, values);
  };
  // A frame's `values` are its assignments to variables.
  for (const { values } of scene.frames.slice(0, state.frame + 1)) {
    for (const [line, name, ref] of values) record(line, `${name} = `, ref);
  }
  for (const access of frame.accesses) {
    if (access.kind === "load" || !scene.takesPart(access, thread)) continue;
    const prefix = access.kind === "atomic_add" ? "adds " : "";
    const [firstValue] = access.values; // a vector store has several
    record(access.line, prefix, firstValue);
  }

  const textByLine = new Map();
  for (const [line, values] of valuesByLine) {
    textByLine.set(
      line,
      [...values].map(([prefix, value]) => prefix + formatValue(value)).join(", "),
    );
  }
  const equation = multiplyAddText(scene, state);
  if (equation) textByLine.set(frame.productLine, equation); // the line that multiplies
  return textByLine;
}

/**
 * Writes the thread's last multiply-add, such as "16 + 2·2 = 20", if the frame has just one k.
 * @param {Scene} scene @param {State} state @returns {string | null}
 */
function multiplyAddText(scene, { frame: frameIndex, thread }) {
  const frame = scene.frames[frameIndex];
  // `ks` lists the values of k that the frame multiplies, and `sums` is null if it has no products.
  if (frame.ks.length !== 1 || frame.sums === null) return null;
  const product = scene.threadProducts(frame, thread).at(-1);
  if (!product) return null;
  // `a` and `b` are the elements that are multiplied, and `cell` is the address in C of their sum.
  const a = scene.inputValue(product.a);
  const b = scene.inputValue(product.b);
  const before = scene.sumAfterFrame(frameIndex - 1, product.cell, thread);
  const after = scene.sumAfterFrame(frameIndex, product.cell, thread);
  const tolerance = 1e-6 * (Math.abs(before) + Math.abs(a * b)); // for float32's rounding
  if (Math.abs(before + a * b - after) <= tolerance)
    return `${formatValue(before)} + ${productText(a, b)} = ${formatValue(after)}`;
  // The kernel scales or overwrites its sum, so an equation would be false.
  return `${productText(a, b)} → ${formatValue(after)}`;
}
