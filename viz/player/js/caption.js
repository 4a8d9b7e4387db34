// One plain sentence for each frame, worded from what the trace shows the chosen warp doing.

import { numeral, plural, sortedSet } from "./dom.js";
import { PRODUCTS_A_LANE } from "./fragments.js";
import { outerProductsIn, productsPerK } from "./one-thread.js";
import { costliest } from "./pattern.js";

/** @typedef {import("./scene.js").Scene} Traced */

/** @param {Traced} scene @param {State} state */
export function captionFor(scene, state) {
  if (state.finding) return `Line ${state.finding.line}: ${state.finding.message.split(". ")[0]}.`;
  if (!scene.data.complete && state.frame === scene.frames.length - 1) {
    return "The animation stops here at its size limit; the findings cover the whole run.";
  }
  if (isFinishedEarly(scene, state))
    return "This block has done its share of K. The other block has one more K step.";
  const say = {
    index: indexCaption,
    memory: () =>
      `Memory is one long line: A is stored row after row, so neighbours in a row are ${scene.bytes(scene.A)} bytes apart and neighbours in a column ${scene.bytes(scene.A) * scene.K}.`,
    load: loadCaption,
    wait: () =>
      !scene.frames.some(({ part }) => part === "copy")
        ? "At this shape nothing is copied in the background, so there is nothing to wait for."
        : "Each thread waits until its own copies have landed in the stage that is read next. Reading it any sooner would be a race.",
    barrier: barrierCaption,
    compute: scene.hasShared ? sharedComputeCaption : directComputeCaption,
    store: storeCaption,
    result: resultCaption,
  };
  return say[scene.frames[state.frame].phase](scene, state);
}

/** @param {Traced} scene @param {State} state */
function isFinishedEarly(scene, { frame, thread }) {
  const { phase, accesses } = scene.frames[frame];
  const shared = accesses.filter(({ array }) => scene.isShared(array));
  const [first] = scene.block(thread);
  const isIdle = shared.length > 0 && shared.every((a) => !scene.lanes(a, first).length);
  return scene.data.sumsByBlock && phase !== "store" && isIdle;
}

/** @param {Frame[]} frames */
const addsAtomically = (frames) =>
  frames.some(({ accesses }) => accesses.some(({ kind }) => kind === "atomic_add"));

/** @param {Traced} scene */
function resultCaption({ blocks, data, frames }) {
  const outcome = data.correct ? "the whole product, A × B" : "all of C";
  if (data.sumsByBlock) return `Every block has added its sums to its tile, so this is ${outcome}.`;
  if (addsAtomically(frames)) return `Every thread has added its share, so this is ${outcome}.`;
  return blocks > 1
    ? `The other ${blocks > 2 ? `${blocks - 1} blocks have` : "block has"} done the same for the rest of C, so this is ${outcome}.`
    : `One block covers all of C, so this is ${outcome}.`;
}

/** @param {Traced} scene @param {State} state */
function indexCaption(scene, { thread }) {
  if (scene.data.sumsByBlock) return shareCaption(scene, thread);
  if (addsAtomically(scene.frames))
    return "Several threads may share a cell of C: each sums some of its products, and adds its part atomically.";
  const { rows, columns } = scene.extent(scene.warp(thread));
  const size = `${rows.length} × ${columns.length}`;
  if (!rows.length) return "This warp stores nothing: its threads fall outside C.";
  const block = scene.extent(scene.block(thread));
  if (scene.cellsEach > 1 && scene.overhang(block).some(Boolean)) {
    return `This block's tile hangs over the edge of C. Inside C, this warp (a group of 32 threads) has ${size} and this thread ${plural(scene.cells[thread].length, "cell")}, which it keeps in registers.`;
  }
  if (scene.cellsEach > 1) {
    return `A block owns a tile of C, each warp (a group of 32 threads) a part of it, ${size}, and each thread ${plural(scene.cells[thread].length, "cell")}, which it keeps in registers.`;
  }
  if (scene.warps === 1 && scene.hasShared) {
    return `One block of ${plural(scene.blockSize, "thread")} computes a tile of C, ${size}: each thread owns one cell, a row of A times a column of B.`;
  }
  const named = scene.data.block[1] > 1 ? "at x, y" : "numbered t";
  const part = rows.length === 1 ? "row" : columns.length === 1 ? "column" : `${size} patch`;
  return `Each cell of C gets one thread, ${named}. Threads run in groups of 32, called warps: warp ${scene.warpOf(thread)} has the solid green ${part}.`;
}

/** @param {Traced} scene @param {number} thread */
function shareCaption(scene, thread) {
  const [first] = scene.block(thread).filter((t) => scene.cells[t].length);
  const products = scene.frames.flatMap((frame) => scene.products(frame, first));
  const ks = sortedSet(products.map(({ a }) => a.address % scene.K));
  const block = `Block ${scene.blockName(scene.blockOf(thread))}`;
  if (ks.length === scene.K) return `${block} has this tile of C to itself, and takes all of K.`;
  const part = ks.length > 1 ? `k = ${ks[0]} to ${ks.at(-1)}` : `k = ${ks[0]}`;
  return `${block} sums only ${part} for this tile of C. Another block takes the rest of K at the same time.`;
}

/** "Step 2 of 3: ", where K is taken in steps. @param {Traced} scene @param {number} frame */
function stepPrefix(scene, frame) {
  const loads = scene.frames.map((f) => f.phase === "load" && f.part !== "stash");
  const [done, all] = [loads.slice(0, frame + 1), loads].map((l) => l.filter(Boolean).length);
  return all > 1 ? `Step ${done} of ${all}: ` : "";
}

/** @param {string} prefix @param {string} words */
const opening = (prefix, words) =>
  prefix ? prefix + words : words[0].toUpperCase() + words.slice(1);

/** @param {Traced} scene @param {string} verb @param {string} [singular] */
const everyone = ({ blockSize }, verb, singular = `${verb}s`) =>
  blockSize > 1 ? `the ${blockSize} threads ${verb}` : `the one thread ${singular}`;

/** @param {Traced} scene @param {State} state */
function loadCaption(scene, { frame, thread }) {
  const now = scene.frames[frame];
  const stores = now.accesses.filter((access) => access.kind !== "load");
  if (now.part === "copy") return copyCaption(scene, stores, thread);
  if (scene.usesCores)
    return "The threads fill a stage one value at a time, since a background copy needs rows that start on 16 bytes.";
  if (now.part === "fetch") {
    return "The threads ask for the next tiles now, into registers, so that these travel while the current ones are multiplied.";
  }
  if (now.part === "stash") {
    const { shape } = scene.data.arrays[stores[0].array];
    const buffer = Math.floor(scene.at(stores[0].address, thread) / (shape[1] * shape[2]));
    return Number.isFinite(buffer)
      ? `The fetched values go from registers into buffer ${buffer}, while slower warps may still be reading the other one.`
      : "The threads write to shared memory.";
  }
  const isFirst = !scene.frames.slice(0, frame).some((f) => f.phase === "load" && !f.part);
  let words = `${everyone(scene, "overwrite")} the tiles with the next stretch of K`;
  if (isFirst)
    words = `${everyone(scene, "copy", "copies")} a piece of A and of B into shared memory, the block's fast scratchpad`;
  if (stores.some((s) => scene.block(thread).some((t) => isPadding(scene, s, t)))) {
    words += ", with zeros where a tile hangs over the edge";
  } else if (scene.cellsEach > 1) {
    words += "; what a thread loads (outlined in A and B) is not what it computes (outlined in C)";
  }
  return `${opening(stepPrefix(scene, frame), words)}.`;
}

/** @param {Traced} scene @param {Access[]} stores @param {number} thread */
function copyCaption(scene, stores, thread) {
  const { shape } = scene.data.arrays[stores[0].array];
  const [place] = stores.flatMap((store) => scene.lanes(store, scene.block(thread)[0]));
  const stage = shape.length === 3 && Math.floor(place / (shape[1] * shape[2]));
  const where = Number.isInteger(stage) ? `stage ${stage} of shared memory` : "shared memory";
  return `The threads start to copy two tiles into ${where}, and go on at once: the copies run in the background, through no register.`;
}

/** @param {Traced} scene @param {Access} store @param {number} thread */
const isPadding = (scene, store, thread) =>
  Number.isFinite(scene.at(store.address, thread)) && scene.at(store.origins[0], thread) < 0;

/** @param {Traced} scene @param {State} state */
function barrierCaption(scene, { frame }) {
  const before = scene.frames[frame - 1];
  if (before.phase === "wait") {
    const freed = scene.sums(frame) === null ? "" : ", and the stage that was just read is free";
    return `Barrier: a thread's wait covers only its own copies. After this everyone's have landed${freed}.`;
  }
  if (before.part === "stash") {
    return "Barrier: the block waits until the new buffer is full; with two buffers, one barrier a step is enough.";
  }
  return before.phase === "load"
    ? "Barrier: every thread waits until the whole block has loaded, since each is about to read values that the others fetched."
    : "Barrier: every thread waits until the whole block has finished reading, so that no fast thread overwrites a tile too soon.";
}

/** @param {Traced} scene @param {State} state */
function directComputeCaption(scene, { frame, thread }) {
  const now = scene.frames[frame];
  const reads = costliest(scene, now, thread, false).filter((read) => read.lanes.length);
  if (!reads.length) return `${now.label}: this warp has nothing to read, so it idles.`;
  const sectors = `${plural(
    reads.reduce((sum, read) => sum + read.cost, 0),
    "sector",
  )}`;
  const strided = reads.find(
    (read) => read.pattern === "strided" && read.cost === read.lanes.length,
  );
  if (strided) {
    return `${now.label}: the ${strided.lanes.length} lanes read down a column of ${strided.name}, so each pulls in a sector (32 bytes, the least that memory delivers) of its own and uses ${scene.bytes(strided.access.array) * strided.access.width} bytes of it.`;
  }
  const parts = reads.map(({ name, pattern, used }) => {
    if (pattern === "broadcast") return `share one value of ${name}`;
    return pattern === "coalesced"
      ? `read ${used.size} neighbours in ${name}`
      : `read ${plural(used.size, "value")} of ${name}`;
  });
  return `${now.label}: the warp's threads, or lanes, ${parts.join(" and ")}, which takes ${sectors} (32 bytes each, the least that memory delivers).`;
}

/** @param {Traced} scene @param {State} state */
function sharedComputeCaption(scene, { frame, thread, panel }) {
  if (scene.usesCores) return instructionCaption(scene, frame, thread);
  const now = scene.frames[frame];
  const products = scene.products(now, thread);
  const { ks, rows, columns } = outerProductsIn(scene, now, thread);
  const isNamed = ks.length > 0 && (now.k !== null || scene.cellsEach > 1);
  const stretch = ks.length > 1 ? `${ks[0]} to ${ks.at(-1)}` : ks[0];
  // Blocks that share a tile are at different k, and the timeline names only the first block's.
  const whose = ks[0] === now.ks[0] ? "" : " in this block";
  const when = isNamed ? `k = ${stretch}${whose}: ` : "";
  const clash = costliest(scene, now, thread, true).find((read) => read.conflicts > 0);
  const who = `thread ${thread % scene.blockSize}`;
  let words;
  if (now.part === "read") {
    words = "each thread reads its first values from shared memory ahead of time, into registers";
  } else if (clash && (panel === "banks" || (panel === "auto" && scene.cellsEach === 1))) {
    words = `shared memory has 32 banks that each serve one word at a time; these lanes pile onto the same banks of ${clash.name}, so one read takes ${clash.cost} passes`;
  } else if (!products.length) {
    words = `${who} adds only zeros here, because it has run past the edge of the matrices`;
  } else if (scene.cellsEach > 1) {
    const [each, all] = [products.length / ks.length, productsPerK(scene, thread)];
    const count = ks.length > 1 ? `${ks.length} outer products, each` : "an outer product";
    const work =
      each < all
        ? `${each} of its ${all} multiply-adds; the rest are past the edge`
        : `${plural(each, "multiply-add")} from ${rows + columns} values read`;
    words = `${who} makes ${count} of ${plural(rows, "value")} of A by ${columns} of B: ${work}`;
  } else {
    const { cell } = products[0];
    const sum = numeral(scene.sumAt(frame, cell, thread));
    words = `${who} adds ${plural(products.length, "product")} from shared memory, with no trip to global memory, and its sum for ${scene.name({ array: scene.C, address: cell })} reaches ${sum}`;
  }
  return `${opening(when || (scene.cellsEach > 1 ? "" : stepPrefix(scene, frame)), words)}.`;
}

/** @param {Traced} scene @param {number} frame @param {number} thread */
function instructionCaption(scene, frame, thread) {
  const now = scene.frames[frame];
  if (!now.fragments) {
    return "Each lane points at eight values in shared memory, and one load deals a 16 × 16 piece out over the warp's registers: its fragments.";
  }
  if (!now.ks.length)
    return "These values of k are past the edge, so the warps multiply only zeros.";
  const count = plural(now.products.length / 2 / PRODUCTS_A_LANE, "matrix instruction");
  const clash = costliest(scene, now, thread, true).find((read) => read.conflicts > 0);
  const reading = clash
    ? ` Each load from ${clash.name} takes ${clash.cost} passes, where ${clash.cost - clash.conflicts} would do.`
    : "";
  return `k = ${now.ks[0]} to ${now.ks.at(-1)}: the warp runs ${count}. Each multiplies 16 × 16 of A by 16 × 8 of B, and all 32 lanes take part.${reading}`;
}

/** @param {Traced} scene @param {State} state */
function storeCaption(scene, { frame, thread, panel }) {
  const [write] = costliest(scene, scene.frames[frame], thread, false);
  if (!write?.lanes.length) return "This warp is outside C, so it stores nothing.";
  const sums = scene.cellsEach > 1 ? "sums" : "sum";
  if (write.access.kind === "atomic_add")
    return `Each thread adds its ${sums} to what C already holds, atomically, so that no other thread's addition is lost.`;
  if (panel === "sums") return `Each thread writes its finished ${sums} from registers to C, once.`;
  return `Each thread writes its ${sums} to C; one store by this warp (${write.pattern}) takes ${plural(write.cost, "sector")}.`;
}
