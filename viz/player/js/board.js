// The heat map: a time for each tile, in a table of buttons.

import { button, div, el, span, upTo } from "./dom.js";
import { isPhone } from "./fit.js";

const COLUMNS_ON_A_PHONE = 4;

/** @param {Bar | null} cell @param {string} name @param {Send | null} send @param {boolean} hideTimes */
function cellFor(cell, name, send, hideTimes) {
  if (!cell) return el("td", { className: "muted", title: "Not a legal choice" }, "–");
  if (hideTimes) return el("td", {}, div("unanswered muted", "?"));
  const { label, value, text, current, modelled, set, note } = cell;
  const node = button("", () => set && send?.(set), {
    className: `${modelled ? "modelled" : ""} ${current ? "current" : ""}`,
    style: `--shade:${value}`,
    title: note,
    "aria-label": `${name}: ${text} ${label && `${label} of the best three `}(${modelled ? "modelled" : "measured or recorded"})`,
    "aria-pressed": String(current),
  });
  node.append(`${text} `, ...(label ? [span("rank", label)] : []));
  return el("td", {}, node);
}

/** @param {Board} board @param {number[]} shown its columns @param {Send | null} send @param {boolean} hideTimes */
function tableOf({ titles, rows, columns, cells }, shown, send, hideTimes) {
  const head = el(
    "tr",
    {},
    el("th", { className: "muted" }, `${titles[0]} ↓`),
    ...shown.map((j) => el("th", { scope: "col" }, columns[j].replace("×", "×\u200b"))),
  );
  const body = rows.map((row, i) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, row),
      ...shown.map((j) => cellFor(cells[i][j], `${columns[j]}, ${row}`, send, hideTimes)),
    ),
  );
  return el("table", {}, el("thead", {}, head), el("tbody", {}, ...body));
}

/** On a phone the columns go on in further tables. @param {Board} board @param {Send | null} send @param {boolean} hideTimes */
export function heatMap(board, send, hideTimes) {
  const all = upTo(board.columns.length);
  const count = isPhone() ? Math.ceil(all.length / COLUMNS_ON_A_PHONE) : 1;
  const each = Math.ceil(all.length / count);
  return div(
    "board",
    div("muted across", `${board.titles[1]} →`),
    ...upTo(count).map((n) => tableOf(board, all.slice(n * each, (n + 1) * each), send, hideTimes)),
    div(
      "legend",
      span("name", "Bold: measured or recorded"),
      span("modelled", "≈ and dashed: modelled"),
      div("", span("rank", "1"), "the best three"),
      span("", "– not legal"),
    ),
  );
}
