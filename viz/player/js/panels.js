// The panel under the code: a close-up of what the chosen warp or thread does in this frame.

import { div, el, grouped, numeral, plural, product, sortedSet, span, upTo } from "./dom.js";
import { isPhone } from "./fit.js";
import { costliest } from "./pattern.js";
import { SECTOR_BYTES } from "./scene.js";

/** @typedef {import("./scene.js").Scene} Shown */

/** Which close-up suits the frame, unless one was chosen. @param {Shown} scene @param {State} state */
export function panelKind(scene, { frame, panel }) {
  const { phase, accesses } = scene.frames[frame];
  if (phase === "memory" || (phase === "index" && panel !== "sums")) return phase;
  if (panel !== "auto") return panel;
  if (accesses.some((access) => !scene.isShared(access.array))) return "sectors";
  return accesses.length ? "banks" : "sums";
}

/** @param {Shown} scene @param {State} state @param {string[]} offsets @returns {HTMLElement[]} */
export function panelFor(scene, state, offsets) {
  const kind = panelKind(scene, state);
  if (kind === "index")
    return scene.cellsEach > 1 ? tilesPanel(scene, state) : lanesPanel(scene, state, offsets);
  if (kind === "memory") return memoryPanel(scene, state);
  if (kind === "sums") return sumsPanel(scene, state);
  const shared = kind === "banks";
  const summaries = costliest(scene, scene.frames[state.frame], state.thread, shared);
  if (!summaries.length)
    return [div("muted", `This frame does not touch ${shared ? "shared" : "global"} memory.`)];
  return summaries.map(shared ? banksRow : sectorsRow);
}

/** @param {number} hue @param {string} title @param {string} figures */
const heading = (hue, title, figures) =>
  div("heading", span(`name hue${hue}`, title), span("", figures));

/** @param {import("./pattern.js").Summary} summary */
function sectorsRow({ hue, bytes, name, pattern, used, cost }) {
  const each = SECTOR_BYTES / bytes;
  const starts = sortedSet([...used].map((address) => address - (address % each)));
  const sectors = starts.map((start) =>
    div(
      "sector",
      ...upTo(each).map(
        (n) => used.has(start + n) && el("span", { style: `--place:${n};--each:${each}` }),
      ),
    ),
  );
  const traffic = `${grouped(SECTOR_BYTES * cost)} B fetched · ${bytes * used.size} B used`;
  return div(
    `operand hue${hue}`,
    heading(hue, `${name}: ${pattern}`, `${plural(cost, "sector")} · ${traffic}`),
    div("sectors", ...sectors),
  );
}

/** @param {import("./pattern.js").Summary} summary */
function banksRow({ hue, bytes, name, used, cost, conflicts }) {
  const words = sortedSet([...used].map((address) => Math.floor((address * bytes) / 4)));
  const stacks = upTo(32).map((bank) => words.filter((word) => word % 32 === bank).length);
  const ways = cost / (cost - conflicts);
  const verdict = conflicts ? `${+ways.toFixed(1)}-way bank conflict` : "no bank conflict";
  const banks = div(
    "banks",
    ...stacks.map((depth) => div("bank", ...upTo(depth).map(() => span("")))),
  );
  banks.style.setProperty("--depth", String(Math.max(4, ...stacks)));
  return div(
    `operand hue${hue}`,
    heading(
      hue,
      `${name}: ${verdict}`,
      `${plural(words.length, "word")} on the 32 banks · ${plural(cost, "pass", "passes")}`,
    ),
    banks,
  );
}

/** Each lane's place in its block's tile. @param {Shown} scene @param {State} state @param {string[]} offsets */
function lanesPanel(scene, { thread }, offsets) {
  const { rows, columns } = scene.extent(scene.block(thread));
  const lanes = scene.warp(thread);
  const [rowName, columnName] = offsets.length ? offsets : ["offset", "offset"];
  /** @type {[string, (t: number) => number][]} */
  const lines = [
    ["thread t", (t) => t % scene.blockSize],
    [`row: ${rowName}`, (t) => Math.floor(scene.cells[t][0] / scene.N) - rows[0]],
    [`col: ${columnName}`, (t) => (scene.cells[t][0] % scene.N) - columns[0]],
  ];
  const each = isPhone() ? 8 : 16;
  const runs = upTo(Math.ceil(lanes.length / each)).map((n) =>
    lanes.slice(n * each, (n + 1) * each),
  );
  const body = runs.map((run) =>
    el(
      "tbody",
      {},
      ...lines.map(([name, valueFor]) => {
        const cells = run.map((t) =>
          el(
            "td",
            { className: t === thread ? "own" : "" },
            Number.isNaN(valueFor(t)) ? "–" : String(valueFor(t)),
          ),
        );
        return el("tr", {}, el("th", { scope: "row" }, name), ...cells);
      }),
    ),
  );
  return [
    el("table", { className: "lanes mono", "aria-label": "The lanes of the chosen warp" }, ...body),
  ];
}

/** @param {Shown} scene @param {State} state */
function tilesPanel(scene, { thread }) {
  /** @type {[string, string, number[], string][]} */
  const levels = [
    ["pale", "Block tile", scene.block(thread), plural(scene.warps, "warp")],
    ["mid", "Warp tile", scene.warp(thread), plural(scene.warp(thread).length, "thread")],
    ["solid", "Thread tile", [thread], plural(scene.cells[thread].length, "accumulator")],
  ];
  const isAtEdge = scene.overhang(scene.extent(scene.block(thread))).some(Boolean);
  return levels.map(([look, name, threads, holds]) => {
    const { rows, columns } = scene.extent(threads);
    const inside = `${rows.length} × ${columns.length}`;
    let size = isAtEdge ? `${inside} in C` : inside;
    if (isAtEdge && look === "pale") size = `${scene.data.tile.join(" × ")} (${size})`;
    return div("large", span(`swatch hue2 ${look}`), span("name", name), ` ${size}, ${holds}`);
  });
}

/** @param {Shown} scene @param {State} state */
function memoryPanel(scene, { frame, thread }) {
  const read = scene.frames[frame + 1].accesses.find((access) => access.array === scene.A);
  const [first, second] = read ? scene.lanes(read, thread) : [];
  const line = (/** @type {number} */ lane, /** @type {number | undefined} */ address) =>
    address === undefined
      ? div("")
      : div(
          "mono large",
          `lane ${lane}: ${scene.name({ array: scene.A, address })} is at ${Math.floor(address / scene.K)}*${scene.K} + ${address % scene.K} = ${address}`,
        );
  return [
    heading(0, "A[row, k] is at address row*K + k", `${scene.bytes(scene.A)} bytes an address`),
    line(0, first),
    line(1, second),
  ];
}

/** The chosen thread's sum for one cell, a line for each frame. @param {Shown} scene @param {State} state */
function sumsPanel(scene, { frame, thread }) {
  const [cell] = scene.cells[thread];
  const who = `Thread ${thread % scene.blockSize}`;
  if (cell === undefined) return [heading(2, `${who} is outside C`, "")];
  const steps = scene.frames.flatMap((step, n) => (step.sums === null ? [] : [n]));
  const current = steps.findLastIndex((n) => n <= frame);
  const first = Math.max(0, Math.min(current - 2, steps.length - 4));
  const lines = steps.slice(first, first + 4).map((n, place) => {
    const { k, label, sums } = scene.frames[n];
    const products = scene.products(scene.frames[n], thread).filter((p) => p.cell === cell);
    const terms = products.map(({ a, b }) => product(scene.input(a), scene.input(b)));
    const shown = terms.length > 4 ? [...terms.slice(0, 2), "…", terms.at(-1)] : terms;
    const total = scene.sumIn(sums ?? 0, cell, thread);
    const name = k !== null ? label : `step ${first + place + 1}`;
    const result =
      n <= frame && total < Infinity ? ` ${first + place ? "→" : "="} ${numeral(total)}` : "";
    const words = `${name.padEnd(8)} c ${first + place ? "+=" : " ="} ${shown.join(" + ") || "0"}${result}`;
    return div(`mono sum ${n <= frame ? "" : "muted"}`, words);
  });
  const meeting = meetingInC(scene, frame, cell);
  if (meeting) lines.splice(0, lines.length - 3);
  if (meeting) lines.push(meeting);
  const longest = Math.max(1, ...lines.map((line) => line.textContent?.length ?? 0));
  const more = scene.cells[thread].length - 1;
  return [
    heading(
      2,
      `${who} ${meeting ? "shares" : "owns"} ${scene.name({ array: scene.C, address: cell })}`,
      more ? `and ${plural(more, "more cell")}` : "",
    ),
    el("div", { className: "sums", style: `--letters:${longest}` }, ...lines),
  ];
}

/** Where blocks share a cell, the sum of their sums. @param {Shown} scene @param {number} frame @param {number} cell */
function meetingInC(scene, frame, cell) {
  const sharers = scene.data.sumsByBlock ? scene.sharers(cell) : [];
  if (sharers.length < 2) return null;
  const parts = sharers.map((thread) => scene.sumAt(frame, cell, thread));
  const isAdded = ["store", "result"].includes(scene.frames[frame].phase);
  const words = isAdded
    ? `${parts.map(numeral).join(" + ")} = ${numeral(parts.reduce((a, b) => a + b))}`
    : "c + the other block's c";
  return div(`mono sum ${isAdded ? "" : "muted"}`, `${"in C".padEnd(8)} ${words}`);
}

const SIGNS = { error: "✕", note: "ⓘ", speed: "△" };

/** @param {Finding[]} findings @param {(finding: Finding) => void} onPick */
export function findingsPanel(findings, onPick) {
  return findings.map((finding) =>
    el(
      "button",
      {
        type: "button",
        className: `finding ${finding.severity}${finding.folded ? " folded" : ""}`,
        onclick: () => onPick(finding),
      },
      span(
        "name",
        `${finding.folded ? "↳" : SIGNS[finding.severity]} ${finding.kind}, line ${finding.line}. `,
      ),
      span("message", finding.message),
    ),
  );
}
