// What one warp and one thread do in a scene. These only look things up; thread-view.js draws them.

import { sortedSet, upTo } from "./dom.js";

/** @typedef {import("./scene.js").Scene} Followed */

/**
 * The warp's lanes, placed as their cells of C are. A lane's further pieces repeat this pattern.
 * @param {Followed} scene @param {number} thread @returns {number[][]} threads, or -1
 */
export function laneMap(scene, thread) {
  const lanes = scene.warp(thread).filter((lane) => scene.cells[lane].length);
  const corners = lanes.map((lane) => scene.cells[lane][0]);
  const rows = sortedSet(corners.map((cell) => Math.floor(cell / scene.N)));
  const columns = sortedSet(corners.map((cell) => cell % scene.N));
  return rows.map((row) =>
    columns.map((column) => lanes[corners.indexOf(row * scene.N + column)] ?? -1),
  );
}

/**
 * The thread's last outer product as of a frame, or else its first.
 * @param {Followed} scene @param {State} state
 */
export function outerProduct(scene, { frame, thread }) {
  const has = (/** @type {number} */ n) => scene.products(scene.frames[n], thread).length > 0;
  const at = upTo(frame + 1).findLast(has) ?? upTo(scene.frames.length).find(has) ?? -1;
  const products = at < 0 ? [] : scene.products(scene.frames[at], thread);
  const k = Math.max(...products.map(({ a }) => a.address % scene.K));
  const last = products.filter(({ a }) => a.address % scene.K === k);
  const [as, bs] = [scene.A, scene.B].map((array) =>
    sortedSet(last.map(({ a, b }) => (array === scene.A ? a : b).address)).map((address) => ({
      array,
      address,
    })),
  );
  return { as, bs, k, isNow: at === frame, hasBegun: at <= frame };
}

/** The first frame that loads and multiplies for just one k. @param {Followed} scene */
const typicalFrame = (scene) => scene.frames.find((f) => f.ks.length === 1 && f.accesses.length);

/** A thread's multiply-adds for one k, with those on padding. @param {Followed} scene @param {number} thread */
export function productsPerK(scene, thread) {
  const factors = typicalFrame(scene)?.products ?? [];
  return factors.filter((factor) => Number.isFinite(scene.at(factor, thread))).length / 2;
}

/**
 * The outer products that a thread makes in a frame, without padding: their k, and the sides of each.
 * @param {Followed} scene @param {Frame} frame @param {number} thread
 */
export function outerProductsIn(scene, frame, thread) {
  const products = scene.products(frame, thread);
  return {
    ks: sortedSet(products.map(({ a }) => a.address % scene.K)),
    rows: new Set(products.map(({ cell }) => Math.floor(cell / scene.N))).size,
    columns: new Set(products.map(({ cell }) => cell % scene.N)).size,
  };
}

/**
 * What a typical k asks of memory: a thread's values and loads, and the whole warp's words.
 * @param {Followed} scene @param {number} thread
 */
export function readsPerK(scene, thread) {
  const loads = (typicalFrame(scene)?.accesses ?? []).filter(
    (a) => a.kind === "load" && Number.isFinite(scene.at(a.address, thread)),
  );
  const arrays = sortedSet(loads.map((load) => load.array));
  const wordsOf = (/** @type {Access} */ load) =>
    scene.lanes(load, thread).flatMap((first) => upTo(load.width).map((n) => first + n));
  return {
    loads: loads.length,
    values: loads.reduce((sum, load) => sum + load.width, 0),
    products: productsPerK(scene, thread),
    words: arrays.map(
      (array) => new Set(loads.filter((load) => load.array === array).flatMap(wordsOf)).size,
    ),
  };
}

/** @typedef {{row: "loads" | "sums" | "barrier", from: number, to: number, step: number, frames: number[]}} Stretch */

/**
 * Loads and arithmetic in the order that the block does them. A load is in flight from when it is
 * asked for until its values are used or stored.
 * @param {Followed} scene @returns {Stretch[]}
 */
export function orderOfWork(scene) {
  /** @type {Stretch[]} */
  const stretches = [];
  const last = (/** @type {string} */ row) => stretches.findLast((one) => one.row === row);
  /** @type {number[]} the first k of each step, as it is loaded */
  const steps = [];
  let now = 0;
  const ksPerStep =
    scene.K / Math.max(1, scene.frames.filter((f) => reads(scene, f).length).length);
  scene.frames.forEach((frame, n) => {
    const fromA = reads(scene, frame).flatMap(({ address }) =>
      scene.block(0).map((t) => scene.at(address, t) % scene.K),
    );
    if (frame.phase === "barrier")
      stretches.push({ row: "barrier", from: now, to: now, step: 0, frames: [n] });
    if (fromA.length) {
      const step = steps.push(sortedSet(fromA.filter(Number.isFinite))[0]) - 1;
      stretches.push({ row: "loads", from: now, to: 0, step, frames: [] });
    }
    const load = last("loads");
    if (frame.part === "copy" && load) load.frames = [n];
    else if (frame.phase === "wait") {
      const landing = stretches.filter((s) => s.row === "loads" && s.step < frame.landed && !s.to);
      for (const copy of landing) {
        now = copy.to = Math.max(now, copy.from + 0.7);
        copy.frames = upTo(n + 1).slice(copy.frames[0]);
      }
    } else if (load && (frame.part === "stash" || (fromA.length && frame.part !== "fetch"))) {
      now = load.to = Math.max(now, load.from + 0.7); // with nothing to do meanwhile, it waits
      load.frames = upTo(n + 1).slice(load.frames[0] ?? n);
    } else if (load && fromA.length) load.frames = [n];
    for (const k of frame.ks) {
      const step = steps.findLastIndex((first) => first <= k);
      if (last("sums")?.step !== step)
        stretches.push({ row: "sums", from: now, to: now, step, frames: [] });
      now += 1 / ksPerStep;
      const sums = /** @type {Stretch} */ (last("sums"));
      Object.assign(sums, { to: now, frames: [...sums.frames, n] });
    }
  });
  for (const unfinished of stretches.filter(({ row, to }) => row === "loads" && !to))
    unfinished.to = now;
  return stretches;
}

/** @param {Followed} scene @param {Frame} frame */
const reads = (scene, frame) => frame.accesses.filter(({ array }) => array === scene.A);
