// A label that does not fit is left out whole, since a number that is cut or overprinted misleads.

import { span } from "./dom.js";

const GAP_EMS = 0.25; // between two numbers, so that they do not read as one

/** A number in a grid's cell, which thinOut may hide. @param {string | false} text */
export const cellLabel = (text) => span("cell-label", text);

/**
 * Where the labels are wider than their cells, keeps those of every second column, or third.
 * @param {Element} grid @param {string} chosen a selector for the cell whose label must stay
 */
export function thinOut(grid, chosen) {
  const labels = /** @type {HTMLElement[]} */ ([...grid.querySelectorAll(".cell-label")]);
  const cellOf = (/** @type {Element} */ label) =>
    /** @type {Element} */ (label.parentElement).getBoundingClientRect();
  if (!labels.length) return;
  const style = getComputedStyle(labels[0]);
  const widest = Math.max(...labels.map((label) => label.getBoundingClientRect().width));
  const kept = cellOf(grid.querySelector(`${chosen} > .cell-label`) ?? labels[0]);
  const pitch = kept.width + Number.parseFloat(getComputedStyle(grid).columnGap);
  const stride = Math.ceil((widest + GAP_EMS * Number.parseFloat(style.fontSize)) / pitch);
  if (stride <= 1) return;
  const columns = labels.map((label) => Math.round((cellOf(label).left - kept.left) / pitch));
  for (const [n, label] of labels.entries())
    label.classList.toggle("left-out", columns[n] % stride !== 0);
}

/** Hides those that are wider than their boxes. @param {Element[]} labels */
export function hideCutOff(labels) {
  const cut = labels.map((label) => label.scrollWidth > label.clientWidth);
  for (const [n, label] of labels.entries()) label.classList.toggle("left-out", cut[n]);
}
