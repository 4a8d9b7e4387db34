// Paints all of C in tiles. Where blocks share a tile, its K steps run across it from the left.

import { plural, upTo } from "./dom.js";
import { hatching } from "./paint.js";

const [STRIP_EMS, DARK] = [1.3, 0.85];

/** Each block's work, from where it starts to where it ends, counted in tiles. @param {Wave} wave */
export const runsOf = ({ runs, tiles }) => (runs.length ? runs : tiles.map((t) => [t, t + 1]));

/** @param {WholeGpu} gpu */
export const gridOf = ({ shape, tile }) => shape.map((side, n) => Math.ceil(side / tile[n]));

/** To scale, unless that would leave a sliver. @param {WholeGpu} gpu @param {HTMLElement} canvas @param {number} em */
export function fitted(gpu, canvas, em) {
  const strip = (STRIP_EMS + 0.3) * em;
  const [down, across] = gridOf(gpu).map((count, n) => count * gpu.tile[n]);
  const [width, height] = [canvas.clientWidth - strip, canvas.clientHeight - strip];
  const scale = Math.min(width / across, height / down);
  const [w, h] = [across, down].map((side) => Math.max(side * scale, 3 * em));
  return { x: strip, y: strip, w, h };
}

/**
 * @param {CanvasRenderingContext2D} pen @param {Box} box @param {WholeGpu} gpu
 * @param {{frame: number, running: number[][], hover: number, moment: number}} now
 * @param {import("./paint.js").Palette} palette
 */
export function paintTiles(pen, box, gpu, { frame, running, hover, moment }, palette) {
  const [[down, across], wave, { em, hues }] = [gridOf(gpu), gpu.waves[frame], palette];
  const [w, h] = [box.w / across, box.h / down];
  const left = (/** @type {number} */ tile) => box.x + (tile % across) * w;
  const top = (/** @type {number} */ tile) => box.y + Math.floor(tile / across) * h;
  /** @param {number[][]} rectangles @param {string | CanvasPattern} colour @param {number} [alpha] */
  const cover = (rectangles, colour, alpha = 1) => {
    const path = new Path2D();
    for (const [x, y, wide, tall] of rectangles)
      path.rect(x, y, Math.max(wide, 1), Math.max(tall, 1));
    pen.fillStyle = palette.paper;
    pen.fill(path);
    Object.assign(pen, { fillStyle: colour, globalAlpha: alpha }).fill(path);
    pen.globalAlpha = 1;
  };
  /** A run that passes the end of a row of tiles goes on in the next. @param {number[][]} runs */
  const places = (runs) =>
    runs.flatMap(([start, end]) => {
      const first = Math.floor(start / across);
      return upTo(Math.ceil(end / across) - first).map((n) => {
        const from = Math.max(start, (first + n) * across);
        return [left(from), top(from), (Math.min(end, (first + n + 1) * across) - from) * w, h];
      });
    });
  const isShared = gpu.waves[0].runs.length > 0;
  const all = [[box.x, box.y, box.w, box.h]];
  const others = wave.from_end ? gpu.waves.slice(frame) : gpu.waves.slice(0, frame);
  const listed = places(others.flatMap(runsOf));
  cover(all, wave.from_end ? hues[2] : palette.blank, wave.from_end ? palette.pale : 1);
  cover(listed, wave.from_end ? palette.blank : hues[2], wave.from_end ? 1 : palette.pale);
  cover(
    wave.adds ? all : places(running),
    hues[2],
    isShared || Math.min(w, h) > em ? palette.mid : DARK,
  );
  if (isShared) {
    // Every other run is darker, so that it can be told from the next. They blend as their sums meet.
    const runs = wave.adds ? gpu.waves.flatMap(runsOf) : wave.runs;
    const odd = runs.toSorted((a, b) => a[0] - b[0]).filter((_, n) => n % 2);
    const begun = new Set(wave.adds ? runs : running);
    cover(
      places(odd.filter((run) => begun.has(run))),
      hues[2],
      DARK - (wave.adds ? moment * (DARK - palette.mid) : 0),
    );
  }
  if (hover >= 0) cover(places([[hover, hover + 1]]), hues[2]);

  const [tall, wide] = [0, 1].map((n) => gpu.shape[n] / gpu.tile[n]);
  const outside = [
    wide < across && [box.x + wide * w, box.y, (across - wide) * w, box.h],
    tall < down && [box.x, box.y + tall * h, box.w, (down - tall) * h],
  ];
  cover(/** @type {number[][]} */ (outside.filter(Boolean)), hatching(pen, hues[2]));

  const strip = STRIP_EMS * em;
  cover(
    [
      [0, box.y, strip, tall * h],
      [box.x, 0, wide * w, strip],
    ],
    palette.blank,
  );
  const clipped = (
    /** @type {number} */ at,
    /** @type {number} */ size,
    /** @type {number} */ end,
  ) => Math.min(size, end - at);
  const pieces = places(running);
  const columns = pieces.flatMap(([x, , width]) => {
    const first = Math.floor((x - box.x) / w + 1e-9);
    return upTo(Math.ceil((x + width - box.x) / w - 1e-9) - first).map((n) => left(first + n));
  });
  cover(
    [...new Set(pieces.map(([, y]) => y))].map((y) => [
      0,
      y,
      strip,
      clipped(y, h, box.y + tall * h),
    ]),
    hues[0],
    palette.mid,
  );
  cover(
    [...new Set(columns)].map((x) => [x, 0, clipped(x, w, box.x + wide * w), strip]),
    hues[1],
    palette.mid,
  );

  pen.fillStyle = palette.paper;
  const gap = Math.min(w, h) > 20 ? 2 : 1;
  for (let n = 1; n < across && w >= 5; n++)
    pen.fillRect(Math.round(left(n)) - gap / 2, 0, gap, box.y + box.h);
  for (let n = 1; n < down && h >= 5; n++)
    pen.fillRect(0, Math.round(top(n * across)) - gap / 2, box.x + box.w, gap);

  Object.assign(pen, {
    textAlign: "center",
    textBaseline: "middle",
    fillStyle: palette.ink,
    font: `700 ${em}px ${palette.font}`,
  });
  pen.fillText("A", strip / 2, box.y + (tall * h) / 2);
  pen.fillText("B", box.x + (wide * w) / 2, strip / 2 + 1);
  pen.font = `${em}px ${palette.font}`;
  if (isShared) return labelShares(pen, gpu, wave.adds, places, em);
  if (h < em || w < 0.58 * em * String(down * across - 1).length) return;
  for (const { first, tiles } of gpu.waves) {
    tiles.forEach((tile, n) => {
      pen.fillStyle = tile === hover ? palette.paper : palette.ink;
      pen.fillText(String(first + n), left(tile) + w / 2, top(tile) + h / 2 + 1);
    });
  }
}

/**
 * Each block's number on its run, or on each tile how many sums meet there, if all have room.
 * @param {CanvasRenderingContext2D} pen @param {WholeGpu} gpu @param {boolean} adds
 * @param {(runs: number[][]) => number[][]} places @param {number} em
 */
function labelShares(pen, gpu, adds, places, em) {
  const widest = (/** @type {number[]} */ run) => places([run]).sort((a, b) => b[2] - a[2])[0];
  const labels = adds
    ? gpu.sharers.map((count, tile) => ({ count, box: widest([tile, tile + 1]) }))
    : gpu.waves.flatMap(({ first, runs }) =>
        runs.map((run, n) => ({ count: first + n, box: widest(run) })),
      );
  const suffix = adds && labels[0]?.box[2] > 6.5 * em;
  const fits = (/** @type {typeof labels[0]} */ { count, box }) =>
    box[3] >= em && box[2] >= 0.58 * em * (String(count).length + +adds);
  if (labels.filter(fits).length < 0.9 * labels.length) return;
  for (const { count, box } of labels.filter(fits)) {
    const text = suffix ? `${plural(count, "sum")} added` : `${adds ? "Σ" : ""}${count}`;
    pen.fillText(text, box[0] + box[2] / 2, box[1] + box[3] / 2 + 1);
  }
}
