// The small card of figures, and the buttons that it and the header share.

import { button, div, el, span } from "./dom.js";
import { withMemory } from "./memory.js";

/** @param {Action} action @param {Send | null} send null in a handout, which has no server */
export function actionButton(action, send) {
  const { label, set, href } = action;
  if (!send) return null;
  return href
    ? el("a", { href: withMemory(action), className: "action" }, label)
    : button(label, () => send(set ?? {}), {
        className: "action",
        name: Object.keys(set ?? { run: 1 })[0],
      });
}

/** A label, a note, a bar and a time on each row. @param {Bar[]} rows @param {Send | null} send */
export function barRows(rows, send) {
  const longest = Math.max(...rows.map((row) => row.value));
  const cells = rows.flatMap(({ label, value, text, current, modelled, set, note }) => {
    const look = `${current ? "current" : ""} ${modelled ? "modelled" : ""}`;
    const bar = value > 0 && el("span", { className: "bar", style: `--part:${value / longest}` });
    const name =
      set && send && !current ? button(label, () => send(set), { className: "action" }) : label;
    return [
      span(current ? "current" : "", name),
      div(`measure ${look}`, bar, span("", text)),
      span("muted", note),
    ];
  });
  return div(`rows${longest ? "" : " unmeasured"}`, ...cells);
}

/** Keeps each unit on the same line as its number. @param {string} text */
export const unbroken = (text) => text.replace(/(?<=≈) |(?<=\d) (?=([kMG]?B|[mµ]?s)\b)/g, "\u00a0");

/** @param {Card} card @param {Send | null} send */
export function cardContents(card, send) {
  const longest = Math.max(...card.bars.map((bar) => bar.value), Number.MIN_VALUE);
  const room = innerWidth > 1200 ? 42 : 28; // percent, for the longest bar
  const bars = card.bars.flatMap(({ label, value, text, current }) => {
    const bar = span("bar");
    bar.style.width = `${value ? Math.max(0.6, (room * value) / longest) : 0}%`;
    const look = current ? "current" : "";
    return [span(look, label), div(`measure ${look}`, value > 0 && bar, span("", text))];
  });
  return [
    div(
      "heading",
      span(`headline${card.modelled ? " modelled" : ""}`, card.headline),
      span("muted", card.aside),
    ),
    !!(card.reason || card.why) && div("reason", span("name", card.reason), card.why),
    !!card.limits?.length && div("muted", "What the busiest SM needs, modelled (some overlap):"),
    ...[card.limits, card.choices].map((rows) => !!rows?.length && barRows(rows, send)),
    bars.length > 0 && div("bars", ...bars),
    ...card.facts.map((fact) => div("fact", unbroken(fact))),
    div(
      "note muted",
      card.busy && el("progress", { "aria-label": "Measuring" }),
      unbroken(card.note),
      ...card.actions.map((action) => actionButton(action, send)),
    ),
  ];
}
