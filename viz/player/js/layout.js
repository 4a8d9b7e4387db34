// Places the arrays in the picture. A is left of C and B is above C, so that a row of A and a column
// of B meet at their cell of C. The shared arrays go in the top left corner, which that leaves free.
// Lengths are in CSS pixels, and `em` is the font size.

import { clamp, productOf, upTo } from "./numeric.js";

/** @import { Extent, Scene } from "./scene.js" */

/**
 * A shared array, or one buffer or stage of it, which is drawn as one grid.
 * @typedef {{array: number, title: string, rows: number[], rowLength: number}} SharedTile
 */

const LARGEST_SIDE_SHOWN_WHOLE = 48; // the automatic zoom shows one block of a larger C
const KS_AT_THREAD_ZOOM = 8; // how many values of k are shown when zoomed in on a thread
const LARGEST_CELL_EMS = 4.5;
// The corner has room for this many shared tiles, or for this many of a pipeline's stages.
const MOST_SHARED_TILES = 4;
const MOST_STAGES = 4;

/** Some rows and columns of one array, and the box that they are drawn in. */
export class Grid {
  /**
   * @param {number} array an index into the scene's arrays
   * @param {string} title @param {Box} box @param {number[]} rows @param {number[]} columns
   * @param {number} rowLength the length of a whole row of the array
   */
  constructor(array, title, box, rows, columns, rowLength) {
    this.array = array;
    this.title = title;
    this.box = box;
    this.rows = rows;
    this.columns = columns;
    this.rowLength = rowLength;
    this.cellWidth = box.w / columns.length;
    this.cellHeight = box.h / rows.length;
    this.positionOfRow = new Map(rows.map((row, i) => [row, i]));
    this.positionOfColumn = new Map(columns.map((column, j) => [column, j]));
  }

  /**
   * Returns where an element is drawn, or null if the grid does not show that element.
   * @param {number} address @returns {Box | null}
   */
  boxOf(address) {
    const i = this.positionOfRow.get(Math.floor(address / this.rowLength));
    const j = this.positionOfColumn.get(address % this.rowLength);
    if (i === undefined || j === undefined) return null;
    const { box, cellWidth, cellHeight } = this;
    return { x: box.x + j * cellWidth, y: box.y + i * cellHeight, w: cellWidth, h: cellHeight };
  }

  /**
   * Returns the address of the element at a point, or null if the point is outside the grid.
   * @param {number} x @param {number} y
   */
  addressAt(x, y) {
    const row = this.rows[Math.floor((y - this.box.y) / this.cellHeight)];
    const column = this.columns[Math.floor((x - this.box.x) / this.cellWidth)];
    if (row === undefined || column === undefined) return null;
    return row * this.rowLength + column;
  }
}

/**
 * Returns where a cell is drawn, or null if no grid shows that cell.
 * @param {Grid[]} grids @param {Cell} cell
 */
export function boxOfCell(grids, { array, address }) {
  for (const grid of grids) {
    if (grid.array !== array) continue;
    const box = grid.boxOf(address);
    if (box) return box;
  }
  return null;
}

/**
 * Where everything is in the picture.
 * @typedef {object} Layout
 * @property {Grid[]} grids those of A, B and C, in that order, and then those of the shared arrays
 * @property {Box} corner the square above A and left of B
 * @property {Box} paddedC C's box, extended by the parts of its tiles that hang over its edge
 */

/**
 * Lays out the arrays for the current frame and zoom.
 * @param {Scene} scene @param {State} state
 * @param {number} width @param {number} height @param {number} em @returns {Layout}
 */
export function arrange(scene, state, width, height, em) {
  const { rows, columns } = partOfCInView(scene, state);
  const ks = ksInView(scene, state);
  const isZoomedIntoBlock = state.zoom === "warp" || state.zoom === "thread";
  // The rows and columns by which the last block tiles reach past the edge of C.
  const overhang = isZoomedIntoBlock ? { rows: 0, columns: 0 } : scene.overhang({ rows, columns });
  const counts = {
    rows: rows.length + overhang.rows,
    columns: columns.length + overhang.columns,
    ks: ks.length,
  };

  const titleHeight = 1.6 * em;
  const gap = 1.1 * em; // between A and C
  const borders = 3; // room for the outlines at the left and right edges
  const room = { w: width - gap - borders, h: height - 2 * titleHeight - 0.4 * em };
  const { cornerSide, cellWidth, cellHeight, lengthOfK } = chooseSizes(
    scene,
    state,
    counts,
    room,
    em,
  );

  const left = 1 + (width - borders - cornerSide - gap - cellWidth * counts.columns) / 2;
  const corner = { x: left, y: titleHeight, w: cornerSide, h: cornerSide };
  const boxOfC = {
    x: left + cornerSide + gap,
    y: 2 * titleHeight + cornerSide + 0.3 * em,
    w: cellWidth * columns.length,
    h: cellHeight * rows.length,
  };
  const boxOfA = { ...boxOfC, x: boxOfC.x - gap - lengthOfK, w: lengthOfK };
  const boxOfB = { ...boxOfC, y: titleHeight + cornerSide - lengthOfK, h: lengthOfK };
  const { arrays } = scene.data;
  const grids = [
    new Grid(scene.A, arrays[scene.A].name, boxOfA, rows, ks, scene.K),
    new Grid(scene.B, arrays[scene.B].name, boxOfB, ks, columns, scene.N),
    new Grid(scene.C, arrays[scene.C].name, boxOfC, rows, columns, scene.N),
    ...sharedGrids(scene, corner, em),
  ];
  const paddedC = { ...boxOfC, w: cellWidth * counts.columns, h: cellHeight * counts.rows };
  return { grids, corner, paddedC };
}

/** @param {Scene} scene @param {State} state @returns {Extent} */
function partOfCInView(scene, { zoom, thread, frame: now, finding }) {
  const allOfC = { rows: upTo(scene.M), columns: upTo(scene.N) };
  if (scene.frames[now].phase === "result" || finding?.kind === "unwritten-output") return allOfC;
  const isLarge = Math.max(scene.M, scene.N) > LARGEST_SIDE_SHOWN_WHOLE;
  let threads;
  if (zoom === "block" || (zoom === "auto" && isLarge)) threads = scene.blockThreads(thread);
  else if (zoom === "warp") threads = scene.warpThreads(thread);
  else if (zoom === "thread") threads = [thread];
  else return allOfC;
  const extent = scene.extent(threads);
  return extent.rows.length ? extent : allOfC;
}

/**
 * Returns every k, or when zoomed in on a thread, a few around the k that is multiplied next.
 * @param {Scene} scene @param {State} state
 */
function ksInView(scene, { zoom, frame: now }) {
  if (zoom !== "thread" || scene.K <= KS_AT_THREAD_ZOOM) return upTo(scene.K);
  const nextK = scene.frames.slice(now).find((frame) => frame.ks.length)?.ks[0] ?? scene.K;
  const firstK = Math.min(nextK - (nextK % KS_AT_THREAD_ZOOM), scene.K - KS_AT_THREAD_ZOOM);
  return upTo(KS_AT_THREAD_ZOOM).map((n) => firstK + n);
}

/**
 * Divides the room between the corner and C. Cells are square where that leaves the corner a
 * reasonable share. Otherwise A and B are squeezed along K.
 * The result's `lengthOfK` is A's width and B's height.
 * @param {Scene} scene @param {State} state
 * @param {{rows: number, columns: number, ks: number}} counts the cells to fit along each axis
 * @param {{w: number, h: number}} room @param {number} em
 */
function chooseSizes(scene, state, counts, room, em) {
  const largestCell = LARGEST_CELL_EMS * em;
  const uniformCell = Math.min(
    room.w / (counts.ks + counts.columns),
    room.h / (counts.ks + counts.rows),
    largestCell,
  );
  const shorterSide = Math.min(room.w, room.h);
  const smallestCorner = leastCornerShare(scene, state) * shorterSide;
  const cornerSide = clamp(uniformCell * counts.ks, smallestCorner, 0.5 * shorterSide);

  const widthAvailable = (room.w - cornerSide) / counts.columns;
  const heightAvailable = (room.h - cornerSide) / counts.rows;
  const squareCell = Math.min(widthAvailable, heightAvailable, largestCell);
  // With thread tiles C has many small cells, which may stretch to 2:1 to use the room.
  const longestSide = scene.cellsPerThread > 1 ? 2 * squareCell : squareCell;
  const hasTinyCells = squareCell < 0.5 * em;
  const naturalLengthOfK = counts.ks * Math.max(squareCell, uniformCell);
  return {
    cornerSide,
    cellWidth: Math.min(widthAvailable, longestSide),
    cellHeight: Math.min(heightAvailable, longestSide),
    lengthOfK: hasTinyCells ? cornerSide : Math.min(cornerSide, naturalLengthOfK),
  };
}

/**
 * Returns the least fraction of the picture's shorter side that the corner gets.
 * @param {Scene} scene @param {State} state
 */
function leastCornerShare(scene, { zoom }) {
  if (!scene.hasShared) return 0.31; // the corner holds only the legend
  return scene.cellsPerThread > 1 && zoom === "thread" ? 0.36 : 0.43;
}

/** @param {Scene} scene @param {Box} corner @param {number} em */
function sharedGrids(scene, corner, em) {
  const tiles = scene.sharedArrays.flatMap((array) => sharedTiles(scene, array));
  const isPipeline = scene.usesMatrixCores && scene.sharedArrays.length === 2;
  if (isPipeline) return placeByStage(tiles, corner, em);
  return placeInLine(tiles.slice(0, MOST_SHARED_TILES), corner, em);
}

/**
 * Splits a shared array into its buffers or stages, if its first axis looks like one of those.
 * @param {Scene} scene @param {number} array @returns {SharedTile[]}
 */
function sharedTiles(scene, array) {
  const { name, shape } = scene.data.arrays[array];
  const size = productOf(shape);
  // A one-dimensional array is wrapped into a grid that is about twice as tall as it is wide.
  const rowLength = shape.length > 1 ? scene.rowLength(array) : Math.ceil(Math.sqrt(size / 2));
  // A first axis of up to three is taken for double or triple buffering.
  const hasBuffers = shape.length === 3 && (shape[0] <= 3 || scene.usesMatrixCores);
  const bufferCount = hasBuffers ? shape[0] : 1;
  const rowsPerBuffer = Math.ceil(size / rowLength / bufferCount);
  return upTo(bufferCount).map((buffer) => ({
    array,
    title: bufferCount > 1 ? `${name}[${buffer}]` : name,
    rows: upTo(rowsPerBuffer).map((row) => buffer * rowsPerBuffer + row),
    rowLength,
  }));
}

/** @param {SharedTile} tile @param {Box} box */
const gridOfTile = ({ array, title, rows, rowLength }, box) =>
  new Grid(array, title, box, rows, upTo(rowLength), rowLength);

/**
 * Places tiles side by side, or one under another if they are many or wide.
 * @param {SharedTile[]} tiles @param {Box} corner @param {number} em
 */
function placeInLine(tiles, corner, em) {
  const padding = 0.5 * em;
  const areAllWide = tiles.every(({ rows, rowLength }) => rowLength > 1.9 * rows.length);
  const isStacked = tiles.length > 2 || areAllWide;
  const slotLength = ((isStacked ? corner.h : corner.w) - padding) / tiles.length;
  return tiles.map((tile, n) => {
    // Each slot begins below the tile's title.
    const slot = isStacked
      ? {
          x: corner.x + padding,
          y: corner.y + n * slotLength + 1.5 * em,
          w: corner.w - 2 * padding,
          h: slotLength - 1.5 * em,
        }
      : {
          x: corner.x + padding + n * slotLength,
          y: corner.y + 1.8 * em,
          w: slotLength - padding,
          h: corner.h - 1.8 * em - padding,
        };
    const squareCell = Math.min(slot.w / tile.rowLength, slot.h / tile.rows.length);
    const stretch = squareCell < 0.3 * em ? 4 : 1; // keeps a thin tile visible
    return gridOfTile(tile, {
      ...slot,
      w: Math.min(slot.w, stretch * squareCell * tile.rowLength),
      h: Math.min(slot.h, stretch * squareCell * tile.rows.length),
    });
  });
}

/**
 * Places a pipeline's tiles in a row for each stage, with A's tile beside B's.
 * @param {SharedTile[]} tiles all of A's stages, then all of B's
 * @param {Box} corner @param {number} em
 */
function placeByStage(tiles, corner, em) {
  const padding = 0.5 * em;
  const titleHeight = 1.5 * em;
  const stageCount = Math.ceil(tiles.length / 2);
  const shownStages = Math.min(stageCount, MOST_STAGES);
  const slotWidth = (corner.w - padding) / 2;
  const slotHeight = (corner.h - padding) / shownStages;
  return tiles.flatMap((tile, n) => {
    const stage = n % stageCount;
    if (stage >= shownStages) return [];
    return gridOfTile(tile, {
      x: corner.x + padding + Math.floor(n / stageCount) * slotWidth,
      y: corner.y + stage * slotHeight + titleHeight,
      w: slotWidth - padding,
      h: slotHeight - titleHeight,
    });
  });
}
