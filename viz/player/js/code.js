// The kernel's text with the current lines and the chosen thread's values.

import { segmented } from "./controls.js";
import { div, el, fill, numeral, product, setText, span } from "./dom.js";
import { LANGUAGES, languageOf } from "./language.js";
import { hideCutOff } from "./thin.js";

const TOKENS =
  /(#.*|""".*|"[^"]*"|'[^']*')|\b(def|for|in|if|elif|else|while|return|break|continue|and|or|not|import|from|as)\b|(\b\d[\d.]*\b|%|\/\/)/g;

const C_TOKENS =
  /(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*\s.*|"[^"]*")|(#\w+|\b(?:for|if|else|while|do|return|break|continue|const|constexpr|template|__\w+__)\b)|(\b\d[\d.]*f?\b|%|(?<= )\/(?= ))/g;

/** @param {string} line @param {boolean} isC */
function highlighted(line, isC) {
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(isC ? C_TOKENS : TOKENS)) {
    parts.push(
      line.slice(end, match.index),
      span(match[1] ? "remark" : match[2] ? "keyword" : "figure", match[0]),
    );
    end = match.index + match[0].length;
  }
  return span("source", ...parts, line.slice(end));
}

/** @param {import("./scene.js").Scene} scene @param {State} state */
function liveValues(scene, { frame, thread }) {
  /** @type {Map<number, Map<string, string>>} */
  const byLine = new Map();
  const note = (
    /** @type {number} */ line,
    /** @type {string} */ name,
    /** @type {number} */ value,
  ) => {
    if (value === Infinity) return;
    byLine.set(line, (byLine.get(line) ?? new Map()).set(name, `${name}${numeral(value)}`));
  };
  for (const past of scene.frames.slice(0, frame + 1)) {
    for (const [line, name, ref] of past.values) note(line, `${name} = `, scene.at(ref, thread));
  }
  const now = scene.frames[frame];
  for (const { line, kind, address, values } of now.accesses) {
    if (kind !== "load" && scene.at(address, thread) < Infinity)
      note(line, kind === "store" ? "" : "adds ", scene.at(values[0], thread));
  }
  const words = new Map([...byLine].map(([line, names]) => [line, [...names.values()].join(", ")]));
  const last = now.ks.length === 1 && scene.products(now, thread).at(-1);
  if (last && now.sums !== null) {
    const [a, b] = [last.a, last.b].map(scene.input);
    const [before, after] = [frame - 1, frame].map((n) => scene.sumAt(n, last.cell, thread));
    // A kernel that scales or overwrites its sum would make the equation false.
    const adds = Math.abs(before + a * b - after) <= 1e-6 * (Math.abs(before) + Math.abs(a * b));
    const working = adds ? `${numeral(before)} + ${product(a, b)} =` : `${product(a, b)} →`;
    words.set(now.productLine, `${working} ${numeral(after)}`);
  }
  return words;
}

export class Code {
  /** @param {(language: import("./language.js").Language) => void} onLanguage */
  constructor(onLanguage) {
    this.lines = div("lines");
    this.sheet = div("sheet", this.lines);
    this.root = el(
      "div",
      { className: "code mono", tabIndex: 0, role: "group", "aria-label": "Code" },
      this.sheet,
    );
    this.settings = span("sizes");
    this.switch = segmented("Language", LANGUAGES, (value) =>
      onLanguage(value === "c" ? "c" : "numba"),
    );
    this.bar = div("code-bar", this.switch.root, this.settings);
    /** @type {{origin: number, text: string, row: HTMLElement}[]} */
    this.rows = [];
    this.shown = "";
    /** @type {import("./language.js").Language} the viewer's choice, or in the editor its text's */
    this.language = "numba";
    /** @type {import("./editor.js").Editor | null} */
    this.editor = null;
  }

  /** The editor's field lies over the listing, with its own letters unseen. @param {import("./editor.js").Editor} editor */
  attach(editor) {
    this.editor = editor;
    this.root.classList.add("editable");
    this.sheet.append(editor.input);
  }

  /** @param {Listing} listing @param {boolean} folded to the kernel's body */
  list({ text, body, settings, origins }, folded) {
    if (this.shown === text + folded) return;
    this.shown = text + folded;
    const [all, isC] = [text.split("\n"), languageOf(text) === "c"];
    const [first, last] = folded ? body : [1, all.length];
    const starts = all.slice(first - 1, last).map((line) => line.search(/\S/));
    const indent = folded ? Math.min(80, ...starts.filter((start) => start >= 0)) : 0;
    fill(this.settings, ...settings.flatMap((line) => [span("", line), " "]));
    this.rows = [];
    if (all.length > (this.editor?.deck?.editor?.max_lines ?? Infinity))
      return fill(this.lines, div("plain", `${text}\n`));
    for (let number = first; number <= last; number++) {
      const line = all[number - 1].replace(new RegExp(`^ {0,${indent}}`), "");
      const [source, origin] = [highlighted(line, isC), origins ? origins[number - 1] : number];
      source.style.setProperty("--indent", String(line.search(/\S|$/) + 2));
      const row = el("div", { className: "line", "data-line": origin || "" }, source, span("live"));
      this.rows.push({ origin, text: line, row });
    }
    fill(this.lines, ...this.rows.map(({ row }) => row));
  }

  /**
   * @param {import("./scene.js").Scene | null} scene @param {State} state
   * @param {boolean} folded @param {number | null} fault the line of a refusal
   */
  show(scene, state, folded, fault) {
    const { editor } = this;
    if (editor) {
      this.language = languageOf(editor.text);
      this.list({ text: editor.text, body: [], settings: [] }, false);
    } else if (scene) {
      this.list((this.language === "c" && scene.data.inC) || scene.data.listing, folded);
    }
    this.bar.hidden = this.root.hidden || !(editor || scene?.data.inC);
    this.switch.show(this.language);
    const traced = editor?.edited ? null : scene;
    this.root.classList.toggle(
      "numbered",
      !!traced && (!traced.data.inC || traced.data.findings.length > 0),
    );
    const values = traced ? liveValues(traced, state) : new Map();
    const lines = state.finding ? [state.finding.line] : traced?.frames[state.frame].lines;
    const current = editor?.edited ? [] : fault ? [fault] : (lines ?? []);
    for (const [n, { origin, text, row }] of this.rows.entries()) {
      // One line of Numba may be several of C, where a name that C reserves ends in _.
      const said = this.rows[n + 1]?.origin === origin ? "" : (values.get(origin) ?? "");
      const spelled = (/** @type {string} */ name) =>
        name + (text.includes(`${name}_ `) ? "_" : "");
      setText(row.children[1], said.replace(/[a-z]+(?= =)/g, spelled));
      row.classList.toggle("current", current.includes(origin));
    }
    hideCutOff(this.rows.map(({ row }) => row.children[1]));
  }

  /** Scrolls only when the current lines are out of view, so that the code holds still. */
  scroll() {
    const { root, editor } = this;
    const each = Number.parseFloat(getComputedStyle(root).lineHeight);
    root.style.maxHeight = editor ? "" : `${this.lines.offsetHeight + 0.6 * each}px`;
    // The frame takes up what is left over, so that no line is cut in half.
    const scrollbar = root.offsetHeight - root.clientHeight - 2 * root.clientTop;
    root.style.borderBlockWidth = `${Math.floor(((root.offsetHeight - scrollbar) % each) / 2)}px`;
    const rows = [...this.lines.querySelectorAll(".current")].map(
      (row) => /** @type {HTMLElement} */ (row),
    );
    let [top, bottom] = [0, 0];
    // A paste leaves the caret at the end, far from the kernel that has just run.
    const isPasted = !editor?.edited && editor?.input.selectionEnd === editor?.text.length;
    if (editor?.input.matches(":focus") && !isPasted) {
      top = (editor.text.slice(0, editor.input.selectionEnd).split("\n").length - 1) * each;
      bottom = top + each;
      if (!editor.edited) return;
    } else if (rows.length) {
      top = Math.min(...rows.map((row) => row.offsetTop));
      bottom = Math.max(...rows.map((row) => row.offsetTop + row.offsetHeight));
    }
    const [first, last] = [top, bottom].map((y) => Math.round(y / each));
    const [at, room] = [
      Math.round(root.scrollTop / each),
      Math.floor((root.clientHeight + 1) / each),
    ];
    const spare = room - (last - first);
    const inView = !last || (first >= at && last <= at + room);
    root.scrollTop = (inView ? at : spare < 0 ? last - room : first - Math.ceil(spare / 2)) * each;
  }
}
