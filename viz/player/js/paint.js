// Draws grids of cells on a canvas.

import { numeral } from "./dom.js";
import { BLANK, BLOCK, DONE, WARP, WASTED } from "./marks.js";

/** @typedef {import("./layout.js").Grid} Drawn */
/** @typedef {ReturnType<typeof paletteOf>} Palette */

const [DIGIT_EMS, SMALLEST_EMS] = [0.46, 0.7];
const rounded = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });

/** The value, or one marked as rounded, or a mark that it is hidden. @param {number} value @param {number} letters */
export function within(value, letters) {
  if (numeral(value).length <= letters) return numeral(value);
  const roughly = `≈${rounded.format(value)}`;
  return roughly.length <= letters ? roughly : "…";
}

/** @param {Element} element */
export function paletteOf(element) {
  const style = getComputedStyle(element);
  const [a, b, c, ink, paper, blank, line, bad, pale, mid] =
    "a b c ink paper blank line bad pale mid"
      .split(" ")
      .map((name) => style.getPropertyValue(`--${name}`));
  const em = Number.parseFloat(style.fontSize);
  return {
    hues: [a, b, c],
    ink,
    paper,
    blank,
    line,
    bad,
    pale: +pale,
    mid: +mid,
    em,
    font: style.fontFamily,
  };
}

/** Cleared, sharp, and measured in CSS pixels. @param {HTMLCanvasElement} canvas */
export function sizedPen(canvas) {
  const { clientWidth, clientHeight } = canvas;
  const [width, height] = [clientWidth, clientHeight].map((n) => Math.round(n * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, clientWidth, clientHeight);
  return pen;
}

/** @type {Map<string, CanvasPattern | string>} */
const hatchings = new Map();

/** @param {CanvasRenderingContext2D} pen @param {string} colour */
export function hatching(pen, colour) {
  const known = hatchings.get(colour);
  if (known) return known;
  const tile = new OffscreenCanvas(5, 5);
  const small = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
  small.strokeStyle = colour;
  small.stroke(new Path2D("M0 5L5 0M-1 1L1 -1M4 6L6 4"));
  const pattern = pen.createPattern(tile, "repeat") ?? colour;
  hatchings.set(colour, pattern);
  return pattern;
}

/**
 * @param {CanvasRenderingContext2D} pen @param {Drawn} grid
 * @param {import("./marks.js").Marks} marks @param {Palette} palette
 */
export function paintGrid(pen, grid, marks, palette) {
  const { box, rows, columns, pitch, w, h } = grid;
  pen.fillStyle = palette.blank;
  pen.fillRect(box.x, box.y, box.w, box.h);

  // Runs of like cells become one rectangle, and all of one look become one path.
  /** @type {Map<number, Path2D>} */
  const looks = new Map();
  rows.forEach((row, i) => {
    const lookAt = (/** @type {number} */ j) => {
      const address = row * pitch + columns[j];
      return marks.level[address] ? marks.level[address] * 4 + marks.hue[address] : BLANK;
    };
    for (let j = 0, end = 1; j < columns.length; j = end++) {
      const look = lookAt(j);
      while (end < columns.length && lookAt(end) === look) end++;
      if (look === BLANK) continue;
      if (!looks.has(look)) looks.set(look, new Path2D());
      looks.get(look)?.rect(box.x + j * w, box.y + i * h, (end - j) * w, h);
    }
  });
  for (const [look, path] of looks) {
    const [level, hue] = [look >> 2, palette.hues[look & 3]];
    pen.globalAlpha = 1;
    pen.fillStyle = palette.paper;
    pen.fill(path);
    pen.globalAlpha = { [DONE]: palette.pale, [BLOCK]: palette.mid, [WASTED]: 0.7 }[level] ?? 1;
    pen.fillStyle = level === WASTED ? hatching(pen, hue) : hue;
    pen.fill(path);
  }
  pen.globalAlpha = 1;

  const gap = Math.min(w, h) > 24 ? 3 : 1;
  pen.fillStyle = palette.paper;
  if (w >= 5)
    for (let j = 1; j < columns.length; j++)
      pen.fillRect(Math.round(box.x + j * w - gap / 2), box.y, gap, box.h);
  if (h >= 5)
    for (let i = 1; i < rows.length; i++)
      pen.fillRect(box.x, Math.round(box.y + i * h - gap / 2), box.w, gap);

  if (h >= 0.8 * palette.em && w >= palette.em) paintNumbers(pen, grid, marks, palette);
  outline(pen, grid, marks.own, palette.ink, Math.min(w, h) > 6 ? 2.5 : 1.5);
}

/**
 * @param {CanvasRenderingContext2D} pen @param {Drawn} grid
 * @param {import("./marks.js").Marks} marks @param {Palette} palette
 */
function paintNumbers(pen, { box, rows, columns, pitch, w, h }, marks, palette) {
  const size = Math.min(w, h) > 2.4 * palette.em ? 1.3 * palette.em : palette.em;
  const room = 0.84 * w; // so that neighbours do not run together
  let font = 0;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  rows.forEach((row, i) => {
    columns.forEach((column, j) => {
      const address = row * pitch + column;
      const value = marks.value[address] ?? Infinity;
      if (value === Infinity) return;
      const text = within(value, room / (DIGIT_EMS * SMALLEST_EMS * palette.em));
      const fitting = Math.min(size, h, room / (DIGIT_EMS * text.length));
      if (fitting !== font) pen.font = `600 ${fitting}px ${palette.font}`;
      font = fitting;
      pen.fillStyle = marks.level[address] === WARP ? palette.paper : palette.ink;
      pen.fillText(text, box.x + (j + 0.5) * w, box.y + (i + 0.5) * h + 1, room);
    });
  });
}

/**
 * Draws round a set of cells, leaving out the edges between them.
 * @param {CanvasRenderingContext2D} pen @param {Drawn} grid @param {Set<number>} cells
 * @param {string} colour @param {number} width
 */
export function outline(pen, grid, cells, colour, width) {
  const path = new Path2D();
  for (const address of cells) {
    const box = grid.boxOf(address);
    if (!box) continue;
    const { x, y, w, h } = box;
    const edges = [
      [x + w / 2, y - h / 2, x, y, x + w, y],
      [x + w / 2, y + 1.5 * h, x, y + h, x + w, y + h],
      [x - w / 2, y + h / 2, x, y, x, y + h],
      [x + 1.5 * w, y + h / 2, x + w, y, x + w, y + h],
    ];
    for (const [beyondX, beyondY, x1, y1, x2, y2] of edges) {
      if (cells.has(grid.addressAt(beyondX, beyondY) ?? -1)) continue;
      path.moveTo(x1, y1);
      path.lineTo(x2, y2);
    }
  }
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.lineCap = "square";
  pen.stroke(path);
}

/** @param {Box[]} boxes @returns {Box} */
export function around(boxes) {
  const [x, y] = [Math.min(...boxes.map((b) => b.x)), Math.min(...boxes.map((b) => b.y))];
  const right = Math.max(...boxes.map((b) => b.x + b.w));
  return { x, y, w: right - x, h: Math.max(...boxes.map((b) => b.y + b.h)) - y };
}

/** @param {Box} from @param {Box} to @param {number} part @returns {[number, number, number, number]} */
export function between(from, to, part) {
  const mix = (/** @type {keyof Box} */ side) => from[side] + (to[side] - from[side]) * part;
  return [mix("x"), mix("y"), mix("w"), mix("h")];
}
