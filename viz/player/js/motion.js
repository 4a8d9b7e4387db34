// The short animations that play within one frame of a scene.

import { boxOfCell } from "./layout.js";
import { clamp, upTo } from "./numeric.js";
import { boundingBox } from "./paint.js";
import { HUE } from "./scene.js";

/** @import { Grid } from "./layout.js" */
/** @import { Move } from "./marks.js" */
/** @import { Palette } from "./paint.js" */
/** @import { Scene } from "./scene.js" */

/**
 * Paints one instant of an animation. `progress` runs from 0 to 1.
 * @typedef {(pen: CanvasRenderingContext2D, progress: number) => void} Motion
 */
/**
 * A text, with its bottom left corner in the picture and its CSS classes.
 * @typedef {{text: string, x: number, y: number, className: string}} Label
 */
/** @typedef {{start: Box, end: Box}} Flight Where a moving cell starts and ends. */

/** How many rows of A `unrollRows` lays end to end. */
const UNROLLED_ROWS = 4;

/** Runs one animation at a time. */
export class Animator {
  /** @param {number} durationMs the length of an animation at speed 1 */
  constructor(durationMs) {
    this.durationMs = durationMs;
    /** The id that requestAnimationFrame last gave. */
    this.pendingRequest = 0;
  }

  /**
   * Stops any running animation and starts another. At speed 0, or if the viewer prefers reduced
   * motion, only the end is painted.
   * @param {number} speed @param {(progress: number) => void} paint
   */
  play(speed, paint) {
    cancelAnimationFrame(this.pendingRequest);
    if (!speed || matchMedia("(prefers-reduced-motion: reduce)").matches) {
      paint(1);
      return;
    }
    const startMs = performance.now();
    const tick = () => {
      const progress = Math.min(1, ((performance.now() - startMs) * speed) / this.durationMs);
      paint(progress);
      if (progress < 1) this.pendingRequest = requestAnimationFrame(tick);
    };
    tick();
  }
}

/**
 * Eases a progress from 0 to 1, so that a motion starts and ends slowly.
 * @param {number} progress
 */
const smoothstep = (progress) => progress * progress * (3 - 2 * progress);

/**
 * Paints a cell at a fraction of the way along its flight.
 * @param {CanvasRenderingContext2D} pen @param {Flight} flight @param {number} fraction
 */
function paintInFlight(pen, { start, end }, fraction) {
  /** @param {keyof Box} key */
  const interpolate = (key) => start[key] + (end[key] - start[key]) * fraction;
  pen.fillRect(interpolate("x"), interpolate("y"), interpolate("w"), interpolate("h"));
}

/**
 * Slides the copied cells of A and B into shared memory, and ends with a dashed line for each route.
 * @param {Grid[]} grids A's and B's come first @param {Move[]} moves @param {Palette} palette
 * @returns {Motion}
 */
export function slideTiles(grids, moves, palette) {
  /** @param {Grid} source @returns {Flight[]} */
  const flightsFrom = (source) =>
    moves.flatMap(({ from, to }) => {
      if (from.array !== source.array) return [];
      const start = boxOfCell(grids, from);
      const end = boxOfCell(grids, to);
      return start && end ? [{ start, end }] : [];
    });
  const [gridOfA, gridOfB] = grids;
  const routes = [
    { flights: flightsFrom(gridOfA), colour: palette.hues[HUE.A], curve: upwardCurve },
    { flights: flightsFrom(gridOfB), colour: palette.hues[HUE.B], curve: leftwardCurve },
  ].filter(({ flights }) => flights.length);

  return (pen, progress) => {
    for (const { flights, colour, curve } of routes) {
      if (progress < 1) {
        pen.fillStyle = colour;
        pen.globalAlpha = 0.8;
        for (const flight of flights) paintInFlight(pen, flight, smoothstep(progress));
        pen.globalAlpha = 1;
      } else {
        const source = boundingBox(flights.map(({ start }) => start));
        const destination = boundingBox(flights.map(({ end }) => end));
        pen.strokeStyle = colour;
        pen.lineWidth = 2.5;
        pen.lineCap = "butt";
        pen.setLineDash([6, 4]);
        pen.stroke(curve(source, destination));
        pen.setLineDash([]);
      }
    }
  };
}

/**
 * Returns a curve from the top of one box to the bottom of another.
 * @param {Box} from @param {Box} to
 */
function upwardCurve(from, to) {
  const start = { x: from.x + from.w / 2, y: from.y };
  const end = { x: to.x + to.w / 2, y: to.y + to.h };
  const midY = (start.y + end.y) / 2;
  return new Path2D(`M${start.x} ${start.y}C${start.x} ${midY} ${end.x} ${midY} ${end.x} ${end.y}`);
}

/**
 * Returns a curve from the left of one box to the right of another.
 * @param {Box} from @param {Box} to
 */
function leftwardCurve(from, to) {
  const start = { x: from.x, y: from.y + from.h / 2 };
  const end = { x: to.x + to.w, y: to.y + to.h / 2 };
  const midX = (start.x + end.x) / 2;
  return new Path2D(`M${start.x} ${start.y}C${midX} ${start.y} ${midX} ${end.y} ${end.x} ${end.y}`);
}

/**
 * Highlights each lane of the chosen warp in turn: its cell of C, and its first two accesses.
 * @param {Scene} scene @param {State} state @param {Grid[]} grids @param {Palette} palette
 * @returns {Motion}
 */
export function sweepLanes(scene, state, grids, palette) {
  const { accesses, phase } = scene.frames[state.frame];
  const isWaiting = phase === "barrier" || phase === "wait";
  const lanes = isWaiting ? [] : scene.warpThreads(state.thread);
  const cellsByLane = lanes.map((lane) => [
    { array: scene.C, address: scene.cellsByThread[lane][0] },
    ...accesses
      .slice(0, 2)
      .map(({ array, address }) => ({ array, address: scene.threadValue(address, lane) })),
  ]);
  return (pen, progress) => {
    pen.fillStyle = palette.ink;
    pen.globalAlpha = 0.55;
    for (const cell of cellsByLane[Math.floor(progress * lanes.length)] ?? []) {
      const box = boxOfCell(grids, cell);
      if (box) pen.fillRect(box.x - 1, box.y - 1, box.w + 2, box.h + 2);
    }
    pen.globalAlpha = 1;
  };
}

/**
 * Moves a few rows of A out of the matrix and lines them up end to end, as they lie in memory. The
 * cells that the chosen warp reads in the next frame are solid.
 * @param {Scene} scene @param {State} state
 * @param {number} width @param {number} height @param {Palette} palette
 * @returns {{motion: Motion, labels: Label[]}}
 */
export function unrollRows(scene, { frame: now, thread }, width, height, palette) {
  const { K, M } = scene;
  const { em } = palette;
  const nextRead = scene.frames[now + 1].accesses.find((access) => access.array === scene.A);
  const readByWarp = new Set(nextRead ? scene.laneAddresses(nextRead, thread) : []);
  const [addressOfThread = 0] = nextRead ? scene.addressesOf(nextRead, thread) : [];
  const rowCount = Math.min(UNROLLED_ROWS, M);
  const firstRow = clamp(Math.floor(addressOfThread / K) - 1, 0, M - rowCount);

  // The top left corner of each of the two drawings, and the width of its cells.
  const matrix = { x: 4 * em, y: 0.12 * height, cell: Math.min((width - 4.5 * em) / K, 2.2 * em) };
  const line = { x: 2, y: 0.68 * height, cell: (width - 4) / (rowCount * K) };
  const className = "name hue0"; // a title in A's colour
  /** @type {Label[]} */
  const labels = [
    { text: `A as we draw it: rows of K = ${K}`, x: matrix.x, y: matrix.y, className },
    {
      text: "A as it is stored: one line of addresses",
      x: line.x,
      y: line.y - 1.7 * em,
      className,
    },
  ];
  /** @type {(Flight & {i: number, isRead: boolean})[]} `i` counts the rows that are shown. */
  const cells = [];
  for (const i of upTo(rowCount)) {
    const row = firstRow + i;
    const lineX = line.x + i * K * line.cell;
    labels.push(
      { text: `row ${row}`, x: 0, y: matrix.y + (i + 0.5) * matrix.cell + 0.8 * em, className: "" },
      { text: `row ${row}`, x: lineX + 2, y: line.y, className: "" },
      { text: `↑ ${row * K}`, x: lineX - 2, y: line.y + 4.2 * em, className: "mono" },
    );
    for (const k of upTo(K)) {
      const side = matrix.cell - 1;
      const start = {
        x: matrix.x + k * matrix.cell,
        y: matrix.y + i * matrix.cell,
        w: side,
        h: side,
      };
      const end = {
        x: lineX + k * line.cell,
        y: line.y,
        w: Math.max(line.cell - 1, 1),
        h: 2.5 * em,
      };
      cells.push({ i, isRead: readByWarp.has(row * K + k), start, end });
    }
  }

  /** @type {Motion} */
  const motion = (pen, progress) => {
    pen.fillStyle = palette.hues[HUE.A];
    for (const cell of cells) {
      const stripeOpacity = cell.i % 2 === 0 ? 0.18 : 0.38; // tells each row from the next
      pen.globalAlpha = cell.isRead ? 1 : stripeOpacity;
      const fraction = smoothstep(clamp(progress * rowCount - cell.i, 0, 1)); // one row at a time
      paintInFlight(pen, cell, 0);
      if (fraction > 0) paintInFlight(pen, cell, fraction);
    }
    pen.globalAlpha = 1;
  };
  return { motion, labels };
}
