// Decides how every cell of every array looks in a frame.

import { numeral, plural } from "./dom.js";
import { costliest } from "./pattern.js";

export const [BLANK, DONE, WASTED, BLOCK, WARP] = [0, 1, 2, 3, 4];

/**
 * @typedef {object} Marks for one array
 * @property {Uint8Array} level
 * @property {Float32Array} value Infinity where there is nothing to show
 * @property {Uint8Array} hue 0, 1 or 2, for A, B or C
 * @property {Set<number>} own the cells of the chosen thread
 */

/** @typedef {{from: Cell, to: Cell}} Move */
/** @typedef {import("./scene.js").Scene} Marked */

/** @param {Marked} scene @returns {Marks[]} */
function blankMarks(scene) {
  return scene.data.arrays.map(({ shape }, array) => {
    const size = shape.reduce((a, b) => a * b);
    const value = new Float32Array(size).fill(Infinity);
    if (scene.isInput(array))
      for (let n = 0; n < size; n++) value[n] = scene.input({ array, address: n });
    const hue = new Uint8Array(size).fill(scene.hue(array));
    return { level: new Uint8Array(size), value, hue, own: new Set() };
  });
}

/** @param {Marks[]} marks @param {Cell | null} cell @param {number} level @param {boolean} [own] */
function raise(marks, cell, level, own = false) {
  if (!cell) return;
  const { level: levels, own: owned } = marks[cell.array];
  levels[cell.address] = Math.max(levels[cell.address], level);
  if (own) owned.add(cell.address);
}

/** @param {Marked} scene @param {State} state @param {boolean} hatch whether to show wasted bytes */
export function marksAt(scene, { frame, thread }, hatch) {
  const marks = blankMarks(scene);
  /** @type {Move[]} */
  const moves = [];
  const now = scene.frames[frame];
  const warp = scene.warpOf(thread);
  // Without shared memory warps have nothing to do with each other, so one tells the story.
  const cast = scene.hasShared ? scene.block(thread) : scene.warp(thread);
  const levelOf = (/** @type {number} */ t) => (scene.warpOf(t) === warp ? WARP : BLOCK);

  scene.frames.slice(0, frame + 1).forEach((past, n) => {
    for (const access of past.accesses) {
      if (n < frame && scene.isShared(access.array) && access.kind === "load") continue;
      for (const t of cast) {
        const first = scene.at(access.address, t);
        for (let lane = 0; lane < access.width && first < Infinity; lane++) {
          const cell = { array: access.array, address: first + lane };
          raise(marks, cell, n < frame ? DONE : levelOf(t), n === frame && t === thread);
          if (access.kind === "load") continue;
          // What an atomic add leaves there depends on which blocks came before it.
          if (access.kind === "store")
            marks[cell.array].value[cell.address] = scene.at(access.values[lane], t);
          const from = scene.source(scene.at(access.origins[lane], t));
          if (from && scene.isShared(cell.array))
            marks[cell.array].hue[cell.address] = scene.hue(from.array);
          if (from && scene.isShared(cell.array) && n === frame) moves.push({ from, to: cell });
        }
      }
    }
  });

  for (const ref of new Set(now.products)) {
    for (const t of cast) raise(marks, scene.source(scene.at(ref, t)), levelOf(t), t === thread);
  }
  markResult(scene, marks[scene.C], frame, thread);
  if (now.phase === "result") {
    for (const array of [scene.A, scene.B, scene.C])
      marks[array].level.fill(array === scene.C ? WARP : DONE);
    marks[scene.C].value = marks[scene.C].value.map((_, cell) =>
      scene.flat(scene.data.result ?? 0, cell),
    );
  }
  if (now.phase === "index") markReads(scene, marks, thread, DONE, false);
  for (const { access, used } of hatch ? costliest(scene, now, thread, false) : []) {
    for (const address of access.memory === null ? used : []) {
      const size = scene.perSector(access.array);
      const start = address - (address % size);
      const levels = marks[access.array].level.subarray(start, start + size);
      levels.set(levels.map((level) => Math.max(level, WASTED)));
    }
  }
  return { marks, moves };
}

/** @param {Marked} scene @param {Marks} C @param {number} frame @param {number} thread */
function markResult(scene, C, frame, thread) {
  const sums = scene.sums(frame);
  const { phase, products } = scene.frames[frame];
  const striped = phase === "index" || !scene.hasShared;
  for (const t of scene.block(thread)) {
    const inWarp = scene.warpOf(t) === scene.warpOf(thread);
    const busy = inWarp && (striped || products.length > 0);
    const resting = !striped || scene.warpOf(t) % 2 === 0 ? DONE : BLANK;
    const level = busy ? (scene.cellsEach > 1 && t !== thread ? BLOCK : WARP) : resting;
    for (const cell of scene.cells[t]) {
      C.level[cell] = Math.max(C.level[cell], level);
      if (phase === "index" && scene.cellsEach === 1) C.value[cell] = t % scene.blockSize;
      if (sums !== null && C.value[cell] === Infinity)
        C.value[cell] = scene.sumIn(sums, cell, thread);
    }
  }
  for (const cell of scene.cells[thread]) C.own.add(cell);
}

/**
 * Marks what a thread multiplies over the whole run, and outlines what it loads itself.
 * @param {Marked} scene @param {Marks[]} marks @param {number} thread
 * @param {number} level @param {boolean} outline
 */
function markReads(scene, marks, thread, level, outline) {
  for (const frame of scene.frames) {
    for (const ref of new Set(frame.products))
      raise(marks, scene.source(scene.at(ref, thread)), level);
    for (const { array, address, width } of outline ? frame.accesses : []) {
      const first = scene.at(address, thread);
      for (let n = 0; n < width && scene.isInput(array) && first < Infinity; n++) {
        raise(marks, { array, address: first + n }, DONE, scene.hasShared);
      }
    }
  }
}

/**
 * A wrong cell, with the due products that it summed, those it lacks, and those that do not belong.
 * @param {Marked} scene @param {State} state @param {NonNullable<Finding["cell"]>} cell
 */
export function marksOfWrong(scene, state, { row, col, missing, extra }) {
  const marks = blankMarks(scene);
  const { marks: now } = marksAt(scene, state, false);
  for (const array of scene.shared) marks[array] = { ...now[array], own: new Set() };
  marks[scene.C].value = now[scene.C].value;
  raise(marks, { array: scene.C, address: row * scene.N + col }, WARP);
  /** @type {Cell[]} */
  const lacking = [];
  const absent = new Set(missing);
  for (let k = 0; k < scene.K; k++) {
    const factors = [
      { array: scene.A, address: row * scene.K + k },
      { array: scene.B, address: k * scene.N + col },
    ];
    if (absent.has(k)) lacking.push(...factors);
    else for (const factor of factors) raise(marks, factor, WARP);
  }
  const strays = extra.flatMap((origin) => scene.source(origin) ?? []);
  for (const stray of strays) marks[stray.array].level[stray.address] = WASTED;
  return { marks, lacking };
}

/**
 * What to show while the pointer rests on a cell. The words give its value, which may not fit in it.
 * @param {Marked} scene @param {State} state @param {Cell} cell
 */
export function marksFor(scene, state, cell) {
  const { marks: now } = marksAt(scene, state, false);
  const isThreadNumber = cell.array === scene.C && scene.frames[state.frame].phase === "index";
  const value = isThreadNumber ? Infinity : (now[cell.array]?.value[cell.address] ?? Infinity);
  const known = value !== Infinity;
  if (![scene.A, scene.B, scene.C].includes(cell.array))
    return { marks: now, words: known ? `This shared cell holds ${numeral(value)}.` : "" };
  const marks = blankMarks(scene);
  raise(marks, cell, WARP, true);
  const name = scene.name(cell) + (known ? `, which holds ${numeral(value)},` : "");
  if (cell.array === scene.C) {
    const thread = scene.owner(cell.address);
    const sharers = scene.data.sumsByBlock ? scene.sharers(cell.address) : [];
    if (sharers.length > 1) {
      for (const sharer of sharers) markReads(scene, marks, sharer, WARP, false);
      const blocks = sharers.map((t) => scene.blockName(scene.blockOf(t))).join(" and ");
      const words = `${scene.name(cell)} is shared by blocks ${blocks}: each sums a part of the solid cells' products, and adds it.`;
      return { marks, words };
    }
    if (thread < 0) return { marks, words: `${name} is stored by no thread.` };
    for (const address of scene.cells[thread]) raise(marks, { array: scene.C, address }, WARP);
    markReads(scene, marks, thread, WARP, true);
    const block = scene.blockName(scene.blockOf(thread));
    const loads = scene.hasShared ? " and loads the outlined ones for its block" : "";
    const who = `thread ${thread % scene.blockSize} (warp ${scene.warpOf(thread)}) of block ${block}`;
    return {
      marks,
      words: `${name} belongs to ${who}, which reads the solid cells of A and B${loads}.`,
    };
  }
  const origin = cell.address + (cell.array === scene.B ? scene.M * scene.K : 0);
  const factors = new Set(scene.frames.flatMap((frame) => frame.products));
  const loads = scene.frames.flatMap((frame) =>
    frame.accesses.filter((a) => a.array === cell.array),
  );
  let [users, loaders] = [0, 0];
  scene.cells.forEach((owned, t) => {
    const offset = (/** @type {Access} */ load) => cell.address - scene.at(load.address, t);
    if (loads.some((load) => offset(load) >= 0 && offset(load) < load.width)) loaders++;
    for (const ref of factors) {
      if (scene.at(ref, t) !== origin) continue;
      for (const address of owned) raise(marks, { array: scene.C, address }, WARP);
      users++;
      break;
    }
  });
  const words = `${name} is used by ${plural(users, "thread")}, whose cells of C are solid, and is loaded from global memory by ${loaders === users ? "each of them" : loaders}.`;
  return { marks, words };
}
