// Answers questions about a trace. It knows no kernel's indexing: it only looks things up.

import { sortedSet, upTo } from "./dom.js";

const LANES = 32;
export const SECTOR_BYTES = 32;

/** @param {string} packed zlib, then base64 */
function inflate(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream);
}

/** @param {string} packed */
export async function unpack(packed) {
  const whole = await inflate(packed).arrayBuffer();
  const end = new Uint8Array(whole).indexOf(0); // of the JSON
  const data = JSON.parse(new TextDecoder().decode(whole.slice(0, end)));
  return new Scene(data, new Float32Array(whole.slice(end + 1)));
}

export class Scene {
  /** @param {SceneData} data @param {Float32Array} floats */
  constructor(data, floats) {
    this.data = data;
    this.floats = floats;
    this.frames = data.frames;
    this.M = data.shape[0];
    this.N = data.shape[1];
    this.K = data.shape[2];
    this.blockSize = data.block.reduce((a, b) => a * b);
    this.blocks = data.grid.reduce((a, b) => a * b);
    this.warps = Math.ceil(this.blockSize / LANES);
    const having = (/** @type {string | null} */ role) =>
      upTo(data.arrays.length).filter((array) => data.arrays[array].role === role);
    this.A = having("A")[0];
    this.B = having("B")[0];
    this.C = having("C")[0];
    this.shared = having(null);
    this.hasShared = this.shared.length > 0;
    /** @type {number[][]} the cells of C that each thread stores */
    this.cells = upTo(this.blocks * this.blockSize).map(() => []);
    for (let cell = 0; cell < this.M * this.N; cell++) this.cells[this.owner(cell)]?.push(cell);
    const adds = this.frames
      .flatMap((frame) => frame.accesses)
      .filter(({ array, kind }) => array === this.C && kind === "atomic_add");
    // Several threads may share a cell that they add to.
    for (const [thread, own] of adds.length ? this.cells.entries() : []) {
      const added = adds.flatMap((a) => upTo(a.width).map((n) => this.at(a.address, thread) + n));
      this.cells[thread] = sortedSet([...own, ...added.filter(Number.isFinite)]);
    }
    this.usesCores = this.frames.some((frame) => frame.fragments);
    this.cellsEach = this.cells.reduce((most, cells) => Math.max(most, cells.length), 0);
  }

  /** @param {Ref} ref @param {number} row @param {number} column */
  pick(ref, row, column) {
    const [start, rows, columns, constant] = this.data.table[ref];
    return (
      this.floats[start + (rows > 1 ? row * columns : 0) + (columns > 1 ? column : 0)] + constant
    );
  }

  /** @param {Ref} ref @param {number} index */
  flat(ref, index) {
    const [start, , , constant] = this.data.table[ref];
    return this.floats[start + index] + constant;
  }

  /** @param {Ref} ref @param {number} thread */
  at = (ref, thread) => this.pick(ref, this.blockOf(thread), thread % this.blockSize);

  /** @param {Ref} ref @param {number} thread */
  ofWarp = (ref, thread) => this.pick(ref, this.blockOf(thread), this.warpOf(thread));

  /** @param {number} cell */
  owner = (cell) => this.flat(this.data.owners, cell);

  /** Every thread that stores or adds to a cell of C. @param {number} cell */
  sharers = (cell) => upTo(this.cells.length).filter((t) => this.cells[t].includes(cell));

  /** @param {number} thread */
  blockOf = (thread) => Math.floor(thread / this.blockSize);

  /** @param {number} thread */
  warpOf = (thread) => Math.floor((thread % this.blockSize) / LANES);

  /** @param {number} thread */
  block = (thread) => upTo(this.blockSize).map((n) => this.blockOf(thread) * this.blockSize + n);

  /** @param {number} thread */
  warp(thread) {
    const first = this.warpOf(thread) * LANES;
    return this.block(thread).slice(first, first + LANES);
  }

  /** The addresses of the warp's active lanes. @param {Access} access @param {number} thread */
  lanes = (access, thread) =>
    this.warp(thread)
      .map((lane) => this.at(access.memory ?? access.address, lane))
      .filter(Number.isFinite);

  /** @param {number} array */
  isShared = (array) => !this.data.arrays[array].role;

  /** @param {number} array */
  isInput = (array) => array === this.A || array === this.B;

  /** 0, 1 or 2, for A, B or C. Until it is filled, a shared array goes by its order. @param {number} array */
  hue = (array) =>
    this.isShared(array)
      ? Math.min(this.shared.indexOf(array), 1)
      : [this.A, this.B, this.C].indexOf(array);

  /** @param {number} array */
  bytes = (array) => this.data.arrays[array].bytes;

  /** How many of its elements fill a sector. @param {number} array */
  perSector = (array) => SECTOR_BYTES / this.bytes(array);

  /** @param {number} array */
  columns(array) {
    if (this.isShared(array)) return this.data.arrays[array].shape.at(-1) ?? 1;
    return array === this.A ? this.K : this.N;
  }

  /** @param {Cell} cell */
  name({ array, address }) {
    const columns = this.columns(array);
    return `${this.data.arrays[array].name}[${Math.floor(address / columns)}, ${address % columns}]`;
  }

  /** @param {number} origin @returns {Cell | null} null for padding and for absent threads */
  source(origin) {
    if (!(origin >= 0 && origin < Infinity)) return null;
    const inA = this.M * this.K;
    return origin < inA
      ? { array: this.A, address: origin }
      : { array: this.B, address: origin - inA };
  }

  /** @param {Cell} cell */
  input = ({ array, address }) => this.flat(this.data.inputs[this.hue(array)], address);

  /** The products that a thread makes in a frame. @param {Frame} frame @param {number} thread */
  products(frame, thread) {
    const found = [];
    for (let n = 0; n < frame.products.length; n += 2) {
      const origins = [this.at(frame.products[n], thread), this.at(frame.products[n + 1], thread)];
      const [a, b] = [Math.min(...origins), Math.max(...origins)].map((o) => this.source(o));
      if (a && b && a.array === this.A && b.array === this.B) {
        found.push({ a, b, cell: Math.floor(a.address / this.K) * this.N + (b.address % this.N) });
      }
    }
    return found;
  }

  /** The partial sums as of a frame. @param {number} frame */
  sums = (frame) => this.frames.slice(0, frame + 1).findLast((f) => f.sums !== null)?.sums ?? null;

  /** A cell's sum, as a thread's block has it. @param {Ref} sums @param {number} cell @param {number} thread */
  sumIn(sums, cell, thread) {
    if (!this.data.sumsByBlock) return this.flat(sums, cell);
    const [rows, columns] = this.data.tile;
    const row = this.blockOf(thread) * rows + (Math.floor(cell / this.N) % rows);
    return this.flat(sums, row * columns + ((cell % this.N) % columns));
  }

  /** The same as of a frame; 0 before its first product. @param {number} frame @param {number} cell @param {number} thread */
  sumAt(frame, cell, thread) {
    const sums = this.sums(frame);
    const sum = sums === null ? Infinity : this.sumIn(sums, cell, thread);
    return sum === Infinity ? 0 : sum;
  }

  /** The rows and columns of C that some threads own. @param {number[]} threads */
  extent(threads) {
    const [rows, columns] = [this.M, this.N].map((side) => new Uint8Array(side));
    for (const thread of threads) {
      for (const cell of this.cells[thread])
        rows[Math.floor(cell / this.N)] = columns[cell % this.N] = 1;
    }
    return {
      rows: upTo(this.M).filter((n) => rows[n]),
      columns: upTo(this.N).filter((n) => columns[n]),
    };
  }

  /** How far the tiles reach past C's last row and column, where those are in view. @param {{rows: number[], columns: number[]}} view */
  overhang({ rows, columns }) {
    return [rows, columns].map((seen, axis) => {
      const [side, tile] = [this.data.shape[axis], this.data.tile[axis]];
      const isWhole = seen.at(-1) === side - 1 && seen.length >= side % tile;
      return isWhole ? (tile - (side % tile)) % tile : 0;
    });
  }

  /** @param {number} block */
  blockName(block) {
    const [x, y, z] = this.data.grid;
    const place = [block % x, Math.floor(block / x) % y, Math.floor(block / x / y)];
    return `(${place.slice(0, z > 1 ? 3 : 2).join(", ")})`;
  }
}
