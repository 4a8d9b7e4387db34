// The canvas: a still picture for each frame, with the motion painted over it.

import { div, el, fill, span, upTo } from "./dom.js";
import { arrange, boxOfCell } from "./layout.js";
import { marksAt, marksFor, marksOfWrong } from "./marks.js";
import { slideTiles, sweepLanes, unrollRows } from "./motion.js";
import { around, hatching, outline, paintGrid, paletteOf, sizedPen } from "./paint.js";

const MOTION_MS = 650;

/** @param {HTMLCanvasElement} canvas */
const penOf = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

export class Picture {
  /** @param {(cell: Cell | null) => void} onHover @param {(cell: Cell) => void} onPick */
  constructor(onHover, onPick) {
    this.still = el("canvas", {
      role: "img",
      "aria-label": "The matrices; the caption describes each frame",
    });
    this.moving = el("canvas", { "aria-hidden": "true" });
    this.labels = div("labels");
    this.legend = div("legend");
    this.root = div("picture", this.still, this.moving, this.labels);
    /** @type {import("./layout.js").Grid[]} */
    this.grids = [];
    this.request = 0;
    this.root.onpointermove = (event) =>
      event.pointerType === "mouse" && onHover(this.cellAt(event));
    this.root.onpointerleave = () => onHover(null);
    this.root.onclick = (event) => {
      const cell = this.cellAt(event);
      if (cell) onPick(cell);
    };
  }

  /** @param {MouseEvent} event @returns {Cell | null} */
  cellAt(event) {
    const { left, top } = this.root.getBoundingClientRect();
    for (const grid of this.grids) {
      const address = grid.addressAt(event.clientX - left, event.clientY - top);
      if (address !== null) return { array: grid.array, address };
    }
    return null;
  }

  /**
   * @param {import("./scene.js").Scene} scene @param {State} state
   * @param {{hover: Cell | null, hatch: boolean, speed: number}} how a speed of 0 means no motion
   * @returns {string} words about the hovered cell, if there is one
   */
  draw(scene, state, { hover, hatch, speed }) {
    const palette = paletteOf(this.root);
    const column = /** @type {HTMLElement} */ (this.root.parentElement);
    const inCorner =
      !scene.hasShared && Math.min(column.clientWidth, column.clientHeight) > 31 * palette.em;
    this.legend.hidden = inCorner;
    fill(this.legend, ...(inCorner ? [] : legendFor(scene, state, hatch)));
    const { clientWidth: width, clientHeight: height } = this.root;
    if (!width || !height) return ""; // the page is being left
    this.labels.style.setProperty("--width", `${width}px`);
    for (const canvas of [this.still, this.moving]) sizedPen(canvas);
    if (scene.frames[state.frame].phase === "memory") {
      const { motion, labels } = unrollRows(scene, state, width, height, palette);
      this.grids = [];
      fill(
        this.labels,
        ...labels.map((label) => placed(span(label.className, label.text), label.x, label.y)),
      );
      this.play(motion, speed / 3);
      return "";
    }
    const { grids, free, tile } = arrange(scene, state, width, height, palette.em);
    this.grids = grids;
    const wrong = !hover && state.finding?.cell && marksOfWrong(scene, state, state.finding.cell);
    const { marks, moves, words } = {
      moves: [],
      words: "",
      ...(hover ? marksFor(scene, state, hover) : wrong || marksAt(scene, state, hatch)),
    };
    const pen = penOf(this.still);
    if (tile.w * tile.h > grids[2].box.w * grids[2].box.h) {
      pen.fillStyle = hatching(pen, palette.hues[2]);
      pen.fillRect(tile.x, tile.y, tile.w, tile.h); // C covers all but what hangs over its edge
    }
    for (const grid of grids) paintGrid(pen, grid, marks[grid.array], palette);
    paintTiles(pen, scene, state, grids, palette);
    for (const grid of wrong ? grids : []) {
      const lacking = (wrong || null)?.lacking.filter(({ array }) => array === grid.array) ?? [];
      outline(pen, grid, new Set(lacking.map(({ address }) => address)), palette.bad, 4);
    }
    const corner = scene.hasShared
      ? div("corner shared")
      : div("corner legend", ...(inCorner ? legendFor(scene, state, hatch) : []));
    corner.style.cssText = `left:${free.x}px;top:${free.y}px;width:${free.w}px;height:${free.h}px`;
    fill(this.labels, corner, ...labelsFor(scene, state, grids, free, marks, palette.em, width));
    const motion = moves.length
      ? slideTiles(grids, moves, palette)
      : sweepLanes(scene, state, grids, palette);
    this.play(wrong ? () => {} : motion, hover ? 0 : speed);
    return words;
  }

  /** @param {import("./motion.js").Motion} motion @param {number} speed */
  play(motion, speed) {
    cancelAnimationFrame(this.request);
    const still = !speed || matchMedia("(prefers-reduced-motion: reduce)").matches;
    const started = performance.now();
    const tick = () => {
      const moment = still ? 1 : Math.min(1, ((performance.now() - started) * speed) / MOTION_MS);
      penOf(this.moving).clearRect(0, 0, this.moving.width, this.moving.height);
      motion(penOf(this.moving), moment);
      if (moment < 1) this.request = requestAnimationFrame(tick);
    };
    tick();
  }
}

/** @param {HTMLElement} node @param {number} x @param {number} y its bottom left corner */
function placed(node, x, y) {
  node.style.cssText = `--left:${x}px;top:${y}px`;
  return node;
}

/**
 * Outlines the chosen block's tile, its warps' tiles, and the element that a finding is about.
 * @param {CanvasRenderingContext2D} pen @param {import("./scene.js").Scene} scene
 * @param {State} state @param {import("./layout.js").Grid[]} grids
 * @param {import("./paint.js").Palette} palette
 */
function paintTiles(pen, scene, { thread, finding, frame: now, quiet }, grids, palette) {
  const frame = (/** @type {number[]} */ threads, /** @type {number} */ width) => {
    const corners = threads.flatMap((t) => [scene.cells[t][0], scene.cells[t].at(-1)]);
    const boxes = corners.flatMap(
      (address) => boxOfCell(grids, { array: scene.C, address: address ?? -1 }) ?? [],
    );
    if (!boxes.length) return;
    const { x, y, w, h } = around(boxes);
    pen.strokeStyle = palette.hues[2];
    pen.lineWidth = width;
    pen.strokeRect(x, y, w, h);
  };
  const block = scene.block(thread);
  if (scene.blocks > 1 && grids[2].w < 2 * palette.em) frame(block, 2);
  for (const warp of scene.cellsEach > 1 ? upTo(scene.warps) : [])
    frame(scene.warp(block[warp * 32]), 1);
  const [name, address] = (finding ?? scene.data.findings.find((f) => f.frame === now && !quiet))
    ?.element ?? ["", 0];
  for (const grid of grids.filter((g) => scene.data.arrays[g.array].name === name)) {
    outline(pen, grid, new Set([address]), palette.bad, 5);
  }
}

/**
 * @param {import("./scene.js").Scene} scene @param {State} state
 * @param {import("./layout.js").Grid[]} grids @param {Box} free
 * @param {import("./marks.js").Marks[]} marks @param {number} em @param {number} width
 */
function labelsFor(scene, { frame }, grids, free, marks, em, width) {
  const { M, N, K } = scene;
  const { phase } = scene.frames[frame];
  const whole = grids[2].rows.length === M && grids[2].columns.length === N;
  const view = whole
    ? `${M} × ${N}`
    : `${grids[2].rows.length} × ${grids[2].columns.length} of ${M} × ${N}`;
  const summing =
    !["store", "result"].includes(phase) && scene.sums(frame) !== null && grids[2].w > 30;
  const numbered = phase === "index" && scene.cellsEach === 1 && grids[2].h > 20;
  const holds = numbered ? "thread numbers" : summing && "partial sums";
  const notes = [`${M} × ${K}`, `${K} × ${N}`, holds || view];
  // A's label may run left of a narrow A, but never into C's.
  const roughWidth = (/** @type {number} */ n) =>
    0.5 * em * (grids[n].title.length + notes[n].length + 2);
  const limit = Math.min(grids[2].box.x, width - roughWidth(2)) - roughWidth(0);
  const titles = grids.map(({ array, title, box }, n) =>
    placed(
      span("", span(`name hue${marks[array].hue[0]}`, title), notes[n] && ` ${notes[n]}`),
      n ? box.x : Math.max(0, Math.min(box.x, limit)),
      box.y,
    ),
  );
  const name = free.w > 7.2 * em ? "Shared memory" : "Shared";
  return [scene.hasShared && placed(span("name", name), free.x, free.y), ...titles];
}

/** Only the looks that this frame has. @param {import("./scene.js").Scene} scene @param {State} state @param {boolean} hatch */
function legendFor(scene, { frame, thread, finding }, hatch) {
  const { phase } = scene.frames[frame];
  const who = `thread ${thread % scene.blockSize}`;
  const warp = `warp ${scene.warpOf(thread)}`;
  const others = scene.cellsEach > 1 ? "other warps" : "warps 0, 2, 4…";
  /** @type {Record<string, Record<string, string | false>>} */
  const special = {
    index: {
      "solid hue2": `${scene.cellsEach > 1 ? who : warp}'s cells`,
      "pale hue2": scene.warps > 1 && others,
      own: who,
      pale: "what it reads",
    },
    result: { "solid hue2": "finished", pale: "used", own: who },
  };
  const wrong = finding?.cell && {
    solid: "summed, and due",
    lacking: finding.cell.missing.length > 0 && "due, but missing",
    hatched: finding.cell.extra.length > 0 && "stray or repeated",
  };
  /** @type {Record<string, string | false>} */
  const keys = wrong ||
    special[phase] || {
      solid: "in use now",
      mid: scene.hasShared && scene.warps > 1 && "by others",
      hatched: hatch && "fetched, unused",
      pale: "used before",
      own: who,
    };
  if (scene.overhang(scene.extent(scene.block(thread))).some(Boolean))
    keys["hatched hue2"] = "outside C";
  return Object.entries(keys).map(
    ([look, words]) => words && div("", span(`swatch ${look}`), words),
  );
}
