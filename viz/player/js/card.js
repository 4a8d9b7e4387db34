// Draws a card: the box beside the picture that gives a time or a verdict, with bars and actions.
// Throughout, `send` asks the server for other settings, and is null in a handout, a saved
// HTML file that plays with no server.

import { button, classes, div, el, span } from "./dom.js";
import { keepUnitsWithNumbers } from "./format.js";
import { linkWithRememberedSettings } from "./memory.js";

/**
 * Draws a link to another page, or a button that changes settings. A handout gets neither.
 * @param {Action} action @param {Send | null} send
 */
export function actionButton(action, send) {
  if (!send) return null;
  const { label, set: settings, href } = action;
  if (href)
    return el("a", { href: linkWithRememberedSettings(action), className: "action" }, label);
  // The header finds a rebuilt button by its name, to give it the focus back.
  const name = settings ? Object.keys(settings)[0] : "run";
  return button(label, () => send(settings ?? {}), { className: "action", name });
}

/**
 * Draws a bar chart with a label, a bar, a time and a note on each row. A label that comes with
 * settings is a button that applies them.
 * @param {Bar[]} rows @param {Send | null} send
 */
export function barRows(rows, send) {
  const longest = Math.max(...rows.map((row) => row.value));
  const cells = rows.flatMap(({ label, value, text, current, modelled, set: settings, note }) => {
    const bar = value > 0 && el("span", { className: "bar", style: `--part:${value / longest}` });
    const isClickable = settings && send && !current;
    const name = isClickable ? button(label, () => send(settings), { className: "action" }) : label;
    return [
      span(classes(current && "current"), name),
      div(classes("measure", current && "current", modelled && "modelled"), bar, span("", text)),
      span("muted", note),
    ];
  });
  return div(classes("rows", !longest && "unmeasured"), ...cells);
}

/**
 * Draws a few short bars, each followed by its text, such as the times of two thread mappings.
 * @param {Bar[]} bars
 */
function comparisonBars(bars) {
  const longest = Math.max(...bars.map((bar) => bar.value));
  const longestPercent = innerWidth > 1200 ? 42 : 28; // of the row, leaving room for the text
  const shortestPercent = 0.6;
  const cells = bars.flatMap(({ label, value, text, current }) => {
    const percent = Math.max(shortestPercent, (longestPercent * value) / longest);
    const bar = value > 0 && el("span", { className: "bar", style: `width:${percent}%` });
    return [
      span(classes(current && "current"), label),
      div(classes("measure", current && "current"), bar, span("", text)),
    ];
  });
  return div("bars", ...cells);
}

/**
 * Returns a card's children, from its headline down to its note.
 * @param {Card} card @param {Send | null} send
 */
export function cardContents(card, send) {
  const headline = span(classes("headline", !!card.modelled && "modelled"), card.headline);
  const children = [div("heading", headline, span("muted", card.aside))];
  if (card.reason || card.why) children.push(div("reason", span("name", card.reason), card.why));
  // `limits` has a bar for each of an SM's resources, and `choices` one for each kernel to compare.
  if (card.limits?.length) {
    children.push(div("muted", "What the busiest SM needs, modelled (some overlap):"));
    children.push(barRows(card.limits, send));
  }
  if (card.choices?.length) children.push(barRows(card.choices, send));
  if (card.bars.length) children.push(comparisonBars(card.bars));
  for (const fact of card.facts) children.push(div("fact", keepUnitsWithNumbers(fact)));
  const note = div(
    "note muted",
    card.busy && el("progress", { "aria-label": "Measuring" }),
    keepUnitsWithNumbers(card.note),
    ...card.actions.map((action) => actionButton(action, send)),
  );
  return [...children, note];
}
