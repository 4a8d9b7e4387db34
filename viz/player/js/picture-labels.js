// The words in the picture of the matrices: a title above each grid, and the legend.
// A grid is one array as it is drawn (layout.js). The corner is the space above A and left of B.

import { div, span } from "./dom.js";

/** @import { Grid, Layout } from "./layout.js" */
/** @import { Marks } from "./marks.js" */
/** @import { Scene } from "./scene.js" */

/**
 * Puts a label's bottom left corner at a point of the picture, and returns the label.
 * @param {HTMLElement} label @param {number} x @param {number} y
 */
export function placeLabel(label, x, y) {
  label.style.cssText = `--left:${x}px;top:${y}px`;
  return label;
}

/**
 * Returns a placed title for each grid, and one for shared memory if the kernel uses it.
 * @param {Scene} scene @param {State} state @param {Layout} layout @param {Marks[]} marks
 * @param {number} width the picture's width @param {number} em the font size
 */
export function gridTitles(scene, state, { grids, corner }, marks, width, em) {
  const [gridOfA, gridOfB, gridOfC, ...sharedGrids] = grids;
  /** @param {Grid} grid @param {string} note @param {number} [x] */
  const title = (grid, note, x = grid.box.x) => {
    const name = span(`name hue${marks[grid.array].hues[0]}`, grid.title);
    return placeLabel(span("", name, note && ` ${note}`), x, grid.box.y);
  };
  /** @param {Grid} grid @param {string} note */
  const roughWidth = (grid, note) => 0.5 * em * (grid.title.length + note.length + 2);

  const noteOfA = `${scene.M} × ${scene.K}`;
  const noteOfC = describeC(scene, state, gridOfC);
  // The style sheet moves C's title left if it would pass the right edge. A's title keeps clear.
  const leftOfC = Math.min(gridOfC.box.x, width - roughWidth(gridOfC, noteOfC));
  const leftOfA = Math.max(0, Math.min(gridOfA.box.x, leftOfC - roughWidth(gridOfA, noteOfA)));
  const cornerName = corner.w > 7.2 * em ? "Shared memory" : "Shared";
  return [
    scene.hasShared && placeLabel(span("name", cornerName), corner.x, corner.y),
    title(gridOfA, noteOfA, leftOfA),
    title(gridOfB, `${scene.K} × ${scene.N}`),
    title(gridOfC, noteOfC),
    ...sharedGrids.map((grid) => title(grid, "")),
  ];
}

/**
 * Says what the numbers in C mean if they are large enough to read, and otherwise gives C's size.
 * @param {Scene} scene @param {State} state @param {Grid} gridOfC
 */
function describeC(scene, state, { rows, columns, cellWidth, cellHeight }) {
  const { phase } = scene.frames[state.frame];
  if (phase === "index" && scene.cellsPerThread === 1 && cellHeight > 20) return "thread numbers";
  const isSumming =
    phase !== "store" && phase !== "result" && scene.latestSums(state.frame) !== null;
  if (isSumming && cellWidth > 30) return "partial sums";
  const size = `${scene.M} × ${scene.N}`;
  const isWhole = rows.length === scene.M && columns.length === scene.N;
  return isWhole ? size : `${rows.length} × ${columns.length} of ${size}`;
}

/**
 * Draws one entry of a legend.
 * @param {string} swatchClasses CSS classes: a fill ("solid", "mid", "pale" or "hatched"), in C's
 *   colour with "hue2"; or an outline ("own" for the chosen thread, "lacking" for an error)
 * @param {string} meaning
 */
export const legendEntry = (swatchClasses, meaning) =>
  div("", span(`swatch ${swatchClasses}`), meaning);

/**
 * Returns the legend's entries for the fills and outlines that the current frame uses.
 * @param {Scene} scene @param {State} state
 * @param {boolean} hatchUnused whether the picture hatches what is fetched but not used
 */
export function pictureLegend(scene, { frame: now, thread, finding }, hatchUnused) {
  const { phase } = scene.frames[now];
  const threadName = `thread ${scene.indexInBlock(thread)}`;
  const hasOtherWarps = scene.warpsPerBlock > 1;
  const entries = [];
  if (finding?.cell) {
    // The finding explains a wrong cell of C. A product is "due" if it belongs in that cell's sum.
    entries.push(legendEntry("solid", "summed, and due"));
    if (finding.cell.missing.length) entries.push(legendEntry("lacking", "due, but missing"));
    if (finding.cell.extra.length) entries.push(legendEntry("hatched", "stray or repeated"));
  } else if (phase === "index") {
    const hasThreadTiles = scene.cellsPerThread > 1;
    const solidOwner = hasThreadTiles ? threadName : `warp ${scene.warpOf(thread)}`;
    const paleOwners = hasThreadTiles ? "other warps" : "warps 0, 2, 4…";
    entries.push(legendEntry("solid hue2", `${solidOwner}'s cells`));
    if (hasOtherWarps) entries.push(legendEntry("pale hue2", paleOwners));
    entries.push(legendEntry("own", threadName), legendEntry("pale", "what it reads"));
  } else if (phase === "result") {
    entries.push(legendEntry("solid hue2", "finished"));
    entries.push(legendEntry("pale", "used"), legendEntry("own", threadName));
  } else {
    entries.push(legendEntry("solid", "in use now"));
    if (scene.hasShared && hasOtherWarps) entries.push(legendEntry("mid", "by others"));
    if (hatchUnused) entries.push(legendEntry("hatched", "fetched, unused"));
    entries.push(legendEntry("pale", "used before"), legendEntry("own", threadName));
  }
  if (scene.isInEdgeBlock(thread)) entries.push(legendEntry("hatched hue2", "outside C"));
  return entries;
}
