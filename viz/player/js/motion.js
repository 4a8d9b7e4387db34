// What moves within a frame. Each function returns a painter for a moment from 0 to 1.

import { clamp, upTo } from "./dom.js";
import { boxOfCell } from "./layout.js";
import { around, between } from "./paint.js";

/** @typedef {(pen: CanvasRenderingContext2D, moment: number) => void} Motion */
/** @typedef {{text: string, x: number, y: number, className: string}} Label */

const ease = (/** @type {number} */ t) => t * t * (3 - 2 * t);

/**
 * Tiles slide into shared memory, and leave a dashed line behind.
 * @param {import("./layout.js").Grid[]} grids @param {import("./marks.js").Move[]} moves
 * @param {import("./paint.js").Palette} palette @returns {Motion}
 */
export function slideTiles(grids, moves, palette) {
  const flights = [0, 1].map((matrix) =>
    moves.flatMap(({ from, to }) => {
      const [start, end] = [boxOfCell(grids, from), boxOfCell(grids, to)];
      return from.array === grids[matrix].array && start && end ? [{ start, end }] : [];
    }),
  );
  return (pen, moment) => {
    flights.forEach((cells, matrix) => {
      if (!cells.length) return;
      pen.fillStyle = pen.strokeStyle = palette.hues[matrix];
      if (moment < 1) {
        pen.globalAlpha = 0.8;
        for (const { start, end } of cells) pen.fillRect(...between(start, end, ease(moment)));
        pen.globalAlpha = 1;
        return;
      }
      const [from, to] = [around(cells.map((c) => c.start)), around(cells.map((c) => c.end))];
      const [x1, y1] = matrix ? [from.x, from.y + from.h / 2] : [from.x + from.w / 2, from.y];
      const [x2, y2] = matrix ? [to.x + to.w, to.y + to.h / 2] : [to.x + to.w / 2, to.y + to.h];
      const [midX, midY] = [(x1 + x2) / 2, (y1 + y2) / 2];
      const bend = matrix ? `${midX} ${y1} ${midX} ${y2}` : `${x1} ${midY} ${x2} ${midY}`;
      pen.lineWidth = 2.5;
      pen.lineCap = "butt";
      pen.setLineDash([6, 4]);
      pen.stroke(new Path2D(`M${x1} ${y1}C${bend} ${x2} ${y2}`));
      pen.setLineDash([]);
    });
  };
}

/**
 * A highlight runs through the warp, lane by lane, on every array at once.
 * @param {import("./scene.js").Scene} scene @param {State} state
 * @param {import("./layout.js").Grid[]} grids @param {import("./paint.js").Palette} palette
 * @returns {Motion}
 */
export function sweepLanes(scene, { frame, thread }, grids, palette) {
  const { accesses, phase } = scene.frames[frame];
  const lanes = (["barrier", "wait"].includes(phase) ? [] : scene.warp(thread)).map((t) => [
    { array: scene.C, address: scene.cells[t][0] },
    ...accesses.slice(0, 2).map(({ array, address }) => ({ array, address: scene.at(address, t) })),
  ]);
  return (pen, moment) => {
    pen.fillStyle = palette.ink;
    pen.globalAlpha = 0.55;
    for (const cell of lanes[Math.floor(moment * lanes.length)] ?? []) {
      const box = boxOfCell(grids, cell);
      if (box) pen.fillRect(box.x - 1, box.y - 1, box.w + 2, box.h + 2);
    }
    pen.globalAlpha = 1;
  };
}

/**
 * A few rows of A leave the matrix and line up end to end, as they lie in memory.
 * @param {import("./scene.js").Scene} scene @param {State} state
 * @param {number} width @param {number} height @param {import("./paint.js").Palette} palette
 * @returns {{motion: Motion, labels: Label[]}}
 */
export function unrollRows(scene, { frame, thread }, width, height, palette) {
  const { K, M } = scene;
  const { em } = palette;
  const read = scene.frames[frame + 1].accesses.find((access) => access.array === scene.A);
  const touched = new Set(read ? scene.lanes(read, thread) : []);
  const own = read ? scene.at(read.address, thread) : Infinity;
  const count = Math.min(4, M);
  const first = clamp(own < Infinity ? Math.floor(own / K) - 1 : 0, 0, M - count);
  const cell = Math.min((width - 4.5 * em) / K, 2.2 * em);
  const [top, lineY, slim] = [0.12 * height, 0.68 * height, (width - 4) / (count * K)];
  /** @type {Label[]} */
  const labels = [
    { text: `A as we draw it: rows of K = ${K}`, x: 4 * em, y: top, className: "name hue0" },
    {
      text: "A as it is stored: one line of addresses",
      x: 2,
      y: lineY - 1.7 * em,
      className: "name hue0",
    },
  ];
  const cells = upTo(count).flatMap((i) => {
    const [text, x] = [`row ${first + i}`, 2 + i * K * slim];
    labels.push({ text, x: 0, y: top + (i + 0.5) * cell + 0.8 * em, className: "" });
    labels.push({ text, x: x + 2, y: lineY, className: "" });
    labels.push({ text: `↑ ${(first + i) * K}`, x: x - 2, y: lineY + 4.2 * em, className: "mono" });
    return upTo(K).map((k) => ({
      i,
      solid: touched.has((first + i) * K + k),
      start: { x: 4 * em + k * cell, y: top + i * cell, w: cell - 1, h: cell - 1 },
      end: { x: x + k * slim, y: lineY, w: Math.max(slim - 1, 1), h: 2.5 * em },
    }));
  });
  /** @type {Motion} */
  const motion = (pen, moment) => {
    pen.fillStyle = palette.hues[0];
    for (const { i, solid, start, end } of cells) {
      pen.globalAlpha = solid ? 1 : 0.18 + 0.2 * (i % 2);
      const part = ease(clamp(moment * count - i, 0, 1));
      pen.fillRect(...between(start, end, 0));
      if (part > 0) pen.fillRect(...between(start, end, part));
    }
    pen.globalAlpha = 1;
  };
  return { motion, labels };
}
