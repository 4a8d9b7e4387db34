// The heat map: a time for each tile, in a table of buttons.

import { button, div, el, span } from "./dom.js";

/** @param {Bar | null} cell @param {string} name @param {Send | null} send */
function cellFor(cell, name, send) {
  if (!cell) return el("td", { className: "muted", title: "Not a legal choice" }, "–");
  const { label, value, text, current, modelled, set, note } = cell;
  const node = button("", () => set && send?.(set), {
    className: `${modelled ? "modelled" : ""} ${current ? "current" : ""}`,
    style: `--shade:${value}`,
    title: note,
    "aria-label": `${name}: ${text} ${label && `${label} of the best three `}(${modelled ? "modelled" : "measured"})`,
    "aria-pressed": String(current),
  });
  node.append(`${text} `, ...(label ? [span("rank", label)] : []));
  return el("td", {}, node);
}

/** @param {Board} board @param {Send | null} send */
export function heatMap({ titles, rows, columns, cells }, send) {
  const head = el(
    "tr",
    {},
    el("th", { className: "muted" }, `${titles[0]} ↓`),
    ...columns.map((name) => el("th", { scope: "col" }, name.replace("×", "×\u200b"))),
  );
  const body = rows.map((row, i) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, row),
      ...columns.map((column, j) => cellFor(cells[i][j], `${column}, ${row}`, send)),
    ),
  );
  return div(
    "board",
    div("muted across", `${titles[1]} →`),
    el("table", {}, el("thead", {}, head), el("tbody", {}, ...body)),
    div(
      "legend",
      span("name", "Bold: measured"),
      span("modelled", "≈ and dashed: modelled"),
      div("", span("rank", "1"), "the best three"),
      span("", "– not legal"),
    ),
  );
}
