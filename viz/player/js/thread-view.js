// A scene as one warp and one thread see it: the lanes, the registers, and the order of work.

import { div, el, fill, grouped, numeral, plural, product, span, upTo } from "./dom.js";
import { instructionView } from "./fragments.js";
import { laneMap, orderOfWork, outerProduct, productsPerK, readsPerK } from "./one-thread.js";
import { cellLabel, fitCellLabels, hideCutOff } from "./thin.js";

/** @typedef {import("./scene.js").Scene} Seen */

const [MOST_ACROSS, MOST_DOWN, MOST_STEPS] = [16, 8, 4];

/** @param {string} look @param {string} title @param {string} remark */
const heading = (look, title, remark) => div("muted", span(`name ${look}`, title), ` ${remark}`);

/** @param {HTMLElement} root @param {Seen} scene @param {State} state @param {(thread: number) => void} onPick */
export function showThread(root, scene, state, onPick) {
  const refocus = root.querySelector(":focus");
  const parts = scene.usesCores
    ? [div("instruction", ...instructionView(scene, state, onPick))]
    : [
        div("warp", ...lanes(scene, state.thread, onPick), ...gains(scene, state.thread)),
        div("registers", ...registers(scene, state)),
      ];
  const orderPart = div("order", ...order(scene, state.frame));
  fill(root, ...parts, orderPart);
  const grids = /** @type {HTMLElement[]} */ ([...root.querySelectorAll(".part, .cells, .outer")]);
  const hasDots = grids.map((grid) => fitCellLabels(grid, ".own, [aria-pressed=true]"));
  if (hasDots.includes(true))
    orderPart.prepend(div("muted dots-note", "A dot stands for a number too wide for its cell."));
  hideCutOff([...root.querySelectorAll(".track div")]);
  if (refocus)
    /** @type {HTMLElement | null} */ (root.querySelector("[aria-pressed=true]"))?.focus();
}

/** @param {Seen} scene @param {number} thread @param {(thread: number) => void} onPick */
function lanes(scene, thread, onPick) {
  const map = laneMap(scene, thread);
  const { rows, columns } = scene.extent(scene.warp(thread));
  const title = `Warp ${scene.warpOf(thread)}`;
  if (!map.length) return [heading("hue2", title, "is outside C")];
  const lane = (/** @type {number} */ t) => {
    if (t < 0) return span("");
    const name = String((t % scene.blockSize) % 32);
    const states = { "aria-label": name, "aria-pressed": String(t === thread) };
    return el("button", { type: "button", onclick: () => onPick(t), ...states }, cellLabel(name));
  };
  // A long row or column is folded, so that its numbers stay large enough to read.
  const [down, across] = [Math.min(map.length, MOST_DOWN), Math.min(map[0].length, MOST_ACROSS)];
  const parts = upTo(Math.ceil(map.length / down)).flatMap((i) =>
    upTo(Math.ceil(map[0].length / across)).map((j) =>
      el(
        "div",
        { className: "part", style: `--across:${across}` },
        ...map
          .slice(i * down, (i + 1) * down)
          .flatMap((row) => row.slice(j * across, (j + 1) * across).map(lane)),
      ),
    ),
  );
  const folded = parts.length > 1 ? `, folded in ${parts.length}` : "";
  return [
    heading("hue2", title, `${rows.length} × ${columns.length} of C, by lane${folded}`),
    div(`lane-map ${map.length > down ? "tall" : ""}`, ...parts),
  ];
}

/** @param {Seen} scene @param {number} thread */
function gains(scene, thread) {
  const { loads, values, products, words } = readsPerK(scene, thread);
  if (!loads) return [];
  const plain =
    products > 1
      ? `One thread per cell reads ${grouped(2 * products)} for that.`
      : "No value is used twice.";
  return [
    div("", `For one k it reads ${words.join(" + ")} words:`),
    div(
      "words",
      ...words.map((count, n) => el("span", { className: `hue${n}`, style: `--words:${count}` })),
    ),
    div(
      "large name",
      div("", `${values} values in ${plural(loads, "load")},`),
      `${plural(products, "multiply-add")} a thread`,
    ),
    div("muted", plain, loads === values && loads > 2 && " A compiler may merge loads."),
  ];
}

/** @param {Seen} scene @param {State} state */
function registers(scene, state) {
  const { as, bs, k, isNow, hasBegun } = outerProduct(scene, state);
  const title = `Lane ${(state.thread % scene.blockSize) % 32}`;
  if (!as.length) return [heading("hue2", title, "is outside C, so it adds only zeros")];
  const roomy = as.length <= 4 && bs.length <= 4;
  const value = (/** @type {Cell} */ cell) => hasBegun && numeral(scene.input(cell));
  const sum = (/** @type {Cell} */ a, /** @type {Cell} */ b) => {
    const cell = Math.floor(a.address / scene.K) * scene.N + (b.address % scene.N);
    const term = roomy && isNow && span("term", `+${product(scene.input(a), scene.input(b))}`);
    return span("sum-cell", cellLabel(numeral(scene.sumAt(state.frame, cell, state.thread))), term);
  };
  // A long row of B is folded into bands, each with the values of A beside it again.
  const bands = upTo(Math.ceil(bs.length / MOST_ACROSS)).map((n) =>
    bs.slice(n * MOST_ACROSS, (n + 1) * MOST_ACROSS),
  );
  const across = bands[0].length;
  const bandCells = bands.flatMap((band, n) => {
    const filler = () => upTo(across - band.length).map(() => span("filler-cell"));
    const lookOfA = `operand-cell hue0 ${n > 0 ? "repeated" : ""}`;
    return [
      span("corner-cell", span("name hue0", "A"), span("name hue1", "B")),
      ...band.map((b) => span("operand-cell hue1", cellLabel(value(b)))),
      ...filler(),
      ...as.flatMap((a) => [span(lookOfA, value(a)), ...band.map((b) => sum(a, b)), ...filler()]),
    ];
  });
  const grid = el(
    "div",
    {
      className: `outer ${isNow ? "now" : ""} ${bs.length > 8 ? "broad" : ""}`,
      style: `--down:${bands.length * (as.length + 1)};--across:${across}`,
    },
    ...bandCells,
  );
  const isCut = as.length * bs.length < productsPerK(scene, state.thread);
  const which = isCut ? "its registers inside C" : "its registers";
  const when = hasBegun ? `, after k = ${k}` : "";
  const folded = bands.length > 1 ? `, folded in ${bands.length}` : "";
  return [heading("hue2", title, `${which}${when}${folded}`), grid];
}

/** @param {Seen} scene @param {number} frame */
function order(scene, frame) {
  const stretches = orderOfWork(scene).filter(({ step }) => step < MOST_STEPS);
  const end = Math.max(...stretches.map(({ to }) => to));
  const boxes = stretches.map(({ row, from, to, step, frames }) =>
    el(
      "span",
      {
        className: `${row} ${frames.includes(frame) ? "now" : ""}`,
        style: `left:${(100 * from) / end}%;width:${(100 * (to - from)) / end}%`,
      },
      row !== "barrier" && div("", scene.hasShared ? `tiles ${step}` : `k = ${step}`),
    ),
  );
  boxes.reverse(); // of copies that overlap, the earliest lies on top
  const remark = `in this block, not to scale${scene.hasShared ? "; a line is a barrier" : ""}`;
  return [
    heading("", "The order of work", remark),
    div(
      "tracks",
      div("track-names", div("", "Loads in flight"), div("", "Arithmetic")),
      div(`track ${scene.usesCores ? "copies" : ""}`, ...boxes),
    ),
  ];
}
