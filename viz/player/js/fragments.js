// One matrix instruction: which lane holds which elements, and the banks that they came from.

import { div, el, plural, span, upTo } from "./dom.js";
import { costliest } from "./pattern.js";
import { cellLabel } from "./thin.js";

/** @typedef {import("./scene.js").Scene} Cored */
/** @typedef {{row: number, column: number, thread: number}} Held */

const [ROWS, COLUMNS, DEPTH] = [16, 8, 16];
export const PRODUCTS_A_LANE = (ROWS * COLUMNS * DEPTH) / 32;
const SLOTS = 8; // of 16 bytes, in one pass through the banks

/** The latest frame that has something, or else the first. @param {Cored} scene @param {number} frame @param {(frame: Frame) => unknown} has */
const latest = (scene, frame, has) =>
  scene.frames.slice(0, frame + 1).findLast(has) ?? scene.frames.find(has);

/**
 * The elements of A, B and C that the warp's lanes hold, by the trace. Padding is left out.
 * @param {Cored} scene @param {Frame} frame @param {number} thread @returns {Held[][]}
 */
export function fragmentsOf(scene, frame, thread) {
  const place = (/** @type {Cell} */ { array, address }, /** @type {number} */ lane) => ({
    row: Math.floor(address / scene.columns(array)),
    column: address % scene.columns(array),
    thread: lane,
  });
  const lanes = scene.warp(thread);
  const factors = (frame.fragments ?? []).map((refs) =>
    lanes.flatMap((lane) =>
      refs.flatMap((ref) => scene.source(scene.at(ref, lane)) ?? []).map((c) => place(c, lane)),
    ),
  );
  const firstK = { ...frame, products: frame.products.slice(0, 2 * ((ROWS * COLUMNS) / 32)) };
  const sums = lanes.flatMap((lane) =>
    scene.products(firstK, lane).map(({ cell }) => place({ array: scene.C, address: cell }, lane)),
  );
  return [...factors, sums];
}

/** @param {Cored} scene @param {State} state @param {(thread: number) => void} onPick */
export function instructionView(scene, { frame, thread }, onPick) {
  const shown = latest(scene, frame, (one) => one.fragments && one.ks.length);
  const held = shown ? fragmentsOf(scene, shown, thread) : [];
  if (!held[2]?.length) return [div("muted", `Warp ${scene.warpOf(thread)} is outside C.`)];
  const sides = [
    [ROWS, DEPTH],
    [DEPTH, COLUMNS],
    [ROWS, COLUMNS],
  ];
  const matrices = held.map((cells, n) => matrix(cells, n, sides[n], thread, onPick));
  return [
    matrices[0],
    span("sign", "×"),
    matrices[1],
    span("sign", "→"),
    matrices[2],
    banks(scene, frame, thread),
  ];
}

/**
 * A lane's two neighbours share one register, and so one box.
 * @param {Held[]} cells @param {number} hue @param {number[]} sides @param {number} chosen
 * @param {(thread: number) => void} onPick
 */
function matrix(cells, hue, [rows, columns], chosen, onPick) {
  const [top, left] = [cells.map((c) => c.row), cells.map((c) => c.column)].map((a) =>
    Math.min(...a),
  );
  const [down, across] = hue === 1 ? [2, 1] : [1, 2];
  const boxes = cells
    .filter(({ row, column }) => (row - top) % down === 0 && (column - left) % across === 0)
    .map(({ row, column, thread }) =>
      el(
        "span",
        {
          className: thread === chosen ? "own" : "",
          style: `grid-area:${row - top + 1}/${column - left + 1}/span ${down}/span ${across}`,
          onclick: () => onPick(thread),
        },
        cellLabel(String(thread % 32)),
      ),
    );
  const [name, own] = ["ABC"[hue], cells.filter(({ thread }) => thread === chosen).length];
  const label = `${name}'s fragment, from row ${top} and column ${left}; lane ${chosen % 32} holds ${own} of its values`;
  return div(
    `fragment hue${hue}`,
    div("muted", span(`name hue${hue}`, name), ` ${rows} × ${columns}${hue ? "" : ", by lane"}`),
    el(
      "div",
      {
        className: "cells",
        role: "img",
        "aria-label": label,
        title: label,
        style: `--across:${columns}`,
      },
      ...boxes,
    ),
    div(
      "",
      `${hue ? "" : `Lane ${chosen % 32} holds `}${plural(own, hue === 2 ? "sum" : "value")}`,
    ),
  );
}

/** Where the first eight lanes' rows lie, in the costlier of the two loads. @param {Cored} scene @param {number} frame @param {number} thread */
function banks(scene, frame, thread) {
  const reading = latest(scene, frame, (one) => one.phase === "compute" && one.accesses.length);
  const reads = reading ? costliest(scene, reading, thread, true) : [];
  const [worst] = reads.toSorted((a, b) => b.cost - a.cost);
  if (!worst) return null;
  const slots = worst.lanes
    .slice(0, SLOTS)
    .map((at) => Math.floor((at * worst.bytes) / 16) % SLOTS);
  const cells = slots.flatMap((slot, lane) =>
    upTo(SLOTS).map((n) => span(n === slot ? "own" : "", n === slot && String(lane))),
  );
  const deepest = Math.max(...slots.map((slot) => slots.filter((other) => other === slot).length));
  return div(
    `fragment slots hue${worst.hue}`,
    div("muted", span(`name hue${worst.hue}`, worst.name), " by bank"),
    el(
      "div",
      {
        className: "cells",
        role: "img",
        "aria-label": `The banks of ${worst.name} that lanes 0 to 7 read`,
        style: `--across:${SLOTS}`,
      },
      ...cells,
    ),
    div("muted", "Lanes 0 to 7 each read 16 bytes of a row."),
    div("large name", deepest > 1 ? `${deepest} queue at the same banks` : "No bank conflict"),
    div("", `Passes a load: ${reads.map(({ name, cost }) => `${name}\u00a0${cost}`).join(", ")}`),
  );
}
