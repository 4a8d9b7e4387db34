// Places the arrays: A left of C and B above it, with the shared tiles in the free corner.

import { upTo } from "./dom.js";

const CLOSE_UP_DEPTH = 8;
const MOST_STAGES = 4;

/** Some rows and columns of one array, drawn in a box. */
export class Grid {
  /**
   * @param {number} array @param {string} title @param {Box} box
   * @param {number[]} rows @param {number[]} columns @param {number} pitch the length of a row
   */
  constructor(array, title, box, rows, columns, pitch) {
    this.array = array;
    this.title = title;
    this.box = box;
    this.rows = rows;
    this.columns = columns;
    this.pitch = pitch;
    this.w = box.w / columns.length;
    this.h = box.h / rows.length;
    this.rowAt = new Map(rows.map((row, n) => [row, n]));
    this.columnAt = new Map(columns.map((column, n) => [column, n]));
  }

  /** @param {number} address @returns {Box | null} null if it is not in view */
  boxOf(address) {
    const i = this.rowAt.get(Math.floor(address / this.pitch));
    const j = this.columnAt.get(address % this.pitch);
    if (i === undefined || j === undefined) return null;
    return { x: this.box.x + j * this.w, y: this.box.y + i * this.h, w: this.w, h: this.h };
  }

  /** @param {number} x @param {number} y */
  addressAt(x, y) {
    const row = this.rows[Math.floor((y - this.box.y) / this.h)];
    const column = this.columns[Math.floor((x - this.box.x) / this.w)];
    return row === undefined || column === undefined ? null : row * this.pitch + column;
  }
}

/** @param {Grid[]} grids @param {Cell} cell */
export function boxOfCell(grids, { array, address }) {
  for (const grid of grids) {
    const box = grid.array === array && grid.boxOf(address);
    if (box) return box;
  }
  return null;
}

/** @param {import("./scene.js").Scene} scene @param {State} state */
function inView(scene, { zoom, thread, frame, finding }) {
  if (scene.frames[frame].phase === "result" || finding?.kind === "unwritten-output")
    return { rows: upTo(scene.M), columns: upTo(scene.N) };
  const large = Math.max(scene.M, scene.N) > 48;
  const level = zoom === "auto" ? (large ? "block" : "all") : zoom;
  const threads = { block: scene.block(thread), warp: scene.warp(thread), thread: [thread] }[level];
  const part = threads && scene.extent(threads);
  return part?.rows.length ? part : { rows: upTo(scene.M), columns: upTo(scene.N) };
}

/** All of K; but zoomed in, the stretch in use. @param {import("./scene.js").Scene} scene @param {State} state */
function depthInView(scene, { zoom, frame }) {
  if (zoom !== "thread" || scene.K <= CLOSE_UP_DEPTH) return upTo(scene.K);
  const [k] = scene.frames.slice(frame).find((f) => f.ks.length)?.ks ?? [scene.K];
  const first = Math.min(k - (k % CLOSE_UP_DEPTH), scene.K - CLOSE_UP_DEPTH);
  return upTo(CLOSE_UP_DEPTH).map((n) => first + n);
}

/**
 * The grids come in the order A, B, C, then the shared tiles.
 * @param {import("./scene.js").Scene} scene @param {State} state
 * @param {number} width @param {number} height @param {number} em
 */
export function arrange(scene, state, width, height, em) {
  const { rows, columns } = inView(scene, state);
  const ks = depthInView(scene, state);
  const isClose = ["warp", "thread"].includes(state.zoom);
  const [below, beside] = isClose ? [0, 0] : scene.overhang({ rows, columns });
  const [down, across] = [rows.length + below, columns.length + beside];
  const [head, gap] = [1.6 * em, 1.1 * em];
  const [W, H] = [width - gap - 3, height - 2 * head - 0.4 * em];
  // Square cells where they are large enough to read; otherwise K gets a fixed share of the room.
  const even = Math.min(W / (ks.length + across), H / (ks.length + down), 4.5 * em);
  const least = scene.hasShared
    ? scene.cellsEach > 1 && state.zoom === "thread"
      ? 0.36
      : 0.43
    : 0.31;
  const side = Math.min(W, H);
  const corner = Math.min(Math.max(even * ks.length, least * side), 0.5 * side);
  const fit = [(W - corner) / across, (H - corner) / down];
  const cell = Math.min(...fit, 4.5 * em);
  const [w, h] = fit.map((room) => (scene.cellsEach > 1 ? Math.min(room, 2 * cell) : cell));
  const depth = Math.min(corner, ks.length * (cell < 0.5 * em ? corner : Math.max(cell, even)));
  const left = 1 + (width - 3 - corner - gap - w * across) / 2;
  const [x, y] = [left + corner + gap, 2 * head + corner + 0.3 * em];
  const [wide, tall] = [w * columns.length, h * rows.length];
  const names = scene.data.arrays.map((array) => array.name);
  const free = { x: left, y: head, w: corner, h: corner };
  const grids = [
    new Grid(
      scene.A,
      names[scene.A],
      { x: x - gap - depth, y, w: depth, h: tall },
      rows,
      ks,
      scene.K,
    ),
    new Grid(
      scene.B,
      names[scene.B],
      { x, y: head + corner - depth, w: wide, h: depth },
      ks,
      columns,
      scene.N,
    ),
    new Grid(scene.C, names[scene.C], { x, y, w: wide, h: tall }, rows, columns, scene.N),
    ...sharedGrids(scene, free, em),
  ];
  return { grids, free, tile: { x, y, w: w * across, h: h * down } };
}

/** @param {import("./scene.js").Scene} scene @param {Box} free @param {number} em */
function sharedGrids(scene, free, em) {
  const tiles = scene.shared.flatMap((array) => {
    const { name, shape } = scene.data.arrays[array];
    const size = shape.reduce((a, b) => a * b);
    const pitch = shape.length > 1 ? scene.columns(array) : Math.ceil(Math.sqrt(size / 2));
    const layers = shape.length === 3 && (shape[0] <= 3 || scene.usesCores) ? shape[0] : 1;
    const each = Math.ceil(size / pitch / layers);
    return upTo(layers).map((layer) => ({
      array,
      title: layers > 1 ? `${name}[${layer}]` : name,
      rows: upTo(each).map((row) => layer * each + row),
      pitch,
    }));
  });
  const pad = 0.5 * em;
  if (scene.usesCores && scene.shared.length === 2) return inStages(tiles, free, em);
  const shown = tiles.slice(0, 4);
  const stacked = shown.length > 2 || shown.every((tile) => tile.pitch > 1.9 * tile.rows.length);
  return shown.map(({ array, title, rows, pitch }, n) => {
    const slot = ((stacked ? free.h : free.w) - pad) / shown.length;
    const room = stacked
      ? {
          x: free.x + pad,
          y: free.y + n * slot + 1.5 * em,
          w: free.w - 2 * pad,
          h: slot - 1.5 * em,
        }
      : {
          x: free.x + pad + n * slot,
          y: free.y + 1.8 * em,
          w: slot - pad,
          h: free.h - 1.8 * em - pad,
        };
    const cell = Math.min(room.w / pitch, room.h / rows.length);
    const stretch = cell < 0.3 * em ? 4 : 1; // thin tiles stay visible
    const w = Math.min(room.w, stretch * cell * pitch);
    const h = Math.min(room.h, stretch * cell * rows.length);
    return new Grid(array, title, { ...room, w, h }, rows, upTo(pitch), pitch);
  });
}

/**
 * A row for each stage, with A's tile beside B's.
 * @param {{array: number, title: string, rows: number[], pitch: number}[]} tiles
 * @param {Box} free @param {number} em
 */
function inStages(tiles, free, em) {
  const [pad, stages] = [0.5 * em, Math.ceil(tiles.length / 2)];
  const shown = Math.min(stages, MOST_STAGES);
  const [w, h] = [(free.w - pad) / 2, (free.h - pad) / shown];
  return tiles.flatMap(({ array, title, rows, pitch }, n) => {
    if (n % stages >= shown) return [];
    const [x, y] = [
      free.x + pad + Math.floor(n / stages) * w,
      free.y + (n % stages) * h + 1.5 * em,
    ];
    return new Grid(array, title, { x, y, w: w - pad, h: h - 1.5 * em }, rows, upTo(pitch), pitch);
  });
}
