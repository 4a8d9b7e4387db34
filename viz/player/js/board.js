// Draws the heat map of "Compare tiles": a table of a kernel's run times, with one for each pair of
// block tile and thread tile. Its data is a Board (see types.js). A click on a time picks its pair.

import { button, classes, div, el, span } from "./dom.js";
import { isPhone } from "./fit.js";
import { chunks, upTo } from "./numeric.js";

const MOST_COLUMNS_ON_A_PHONE = 4;

/**
 * @typedef {object} HeatMapOptions
 * @property {Send | null} send asks the server for other settings; null in an offline handout
 * @property {boolean} hideTimes true while a lesson's question waits for its answer
 */

/**
 * Draws the heat map and its legend. On a phone, the columns are spread over several tables.
 * @param {Board} board @param {HeatMapOptions} options
 */
export function heatMap(board, options) {
  const columns = upTo(board.columns.length);
  const tableCount = isPhone() ? Math.ceil(columns.length / MOST_COLUMNS_ON_A_PHONE) : 1;
  const columnsByTable = chunks(columns, Math.ceil(columns.length / tableCount));
  const [, columnTitle] = board.titles;
  return div(
    "board",
    div("muted across", `${columnTitle} →`),
    ...columnsByTable.map((shownColumns) => timeTable(board, shownColumns, options)),
    div(
      "legend",
      span("name", "Bold: measured or recorded"),
      span("modelled", "≈ and dashed: modelled"),
      div("", span("rank", "1"), "the best three"),
      span("", "– not legal"),
    ),
  );
}

/** @param {Board} board @param {number[]} shownColumns @param {HeatMapOptions} options */
function timeTable({ titles: [rowTitle], rows, columns, cells }, shownColumns, options) {
  const head = el(
    "tr",
    {},
    el("th", { className: "muted" }, `${rowTitle} ↓`),
    // The zero-width space lets a narrow heading wrap after its "×".
    ...shownColumns.map((j) => el("th", { scope: "col" }, columns[j].replace("×", "×\u200b"))),
  );
  const body = rows.map((row, i) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, row),
      ...shownColumns.map((j) => timeCell(cells[i][j], `${columns[j]}, ${row}`, options)),
    ),
  );
  return el("table", {}, el("thead", {}, head), el("tbody", {}, ...body));
}

/**
 * @param {Bar | null} cell null where the two settings cannot be combined
 * @param {string} name the cell's column and row, for a screen reader
 * @param {HeatMapOptions} options
 */
function timeCell(cell, name, { send, hideTimes }) {
  if (!cell) return el("td", { className: "muted", title: "Not a legal choice" }, "–");
  if (hideTimes) return el("td", {}, div("unanswered muted", "?"));
  const { label: rank, value: shade, text: time, current, modelled, set: settings, note } = cell;
  const rankInWords = rank ? `${rank} of the best three ` : "";
  const source = modelled ? "modelled" : "measured or recorded";
  const apply = () => {
    if (settings) send?.(settings);
  };
  const timeButton = button(`${time} `, apply, {
    className: classes(modelled && "modelled", current && "current"),
    style: `--shade:${shade}`,
    title: note,
    "aria-label": `${name}: ${time} ${rankInWords}(${source})`,
    "aria-pressed": String(current),
  });
  if (rank) timeButton.append(span("rank", rank));
  return el("td", {}, timeButton);
}
