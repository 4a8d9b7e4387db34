// The kernel's text with the current lines and the chosen thread's values; also the editor.

import { div, el, fill, numeral, setText, span } from "./dom.js";

const TOKENS =
  /(#.*|""".*|"[^"]*"|'[^']*')|\b(def|for|in|if|elif|else|while|return|break|continue|and|or|not|import|from|as)\b|(\b\d[\d.]*\b|%|\/\/)/g;

/** @param {string} line */
function highlighted(line) {
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(TOKENS)) {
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
  for (const { line, store, address, values } of now.accesses) {
    if (store && scene.at(address, thread) < Infinity) note(line, "", scene.at(values[0], thread));
  }
  const words = new Map([...byLine].map(([line, names]) => [line, [...names.values()].join(", ")]));
  const last = now.ks.length === 1 && scene.products(now, thread).at(-1);
  if (last && now.sums !== null) {
    const [a, b] = [last.a, last.b].map(scene.input);
    const sum = scene.flat(now.sums, last.cell);
    words.set(
      now.productLine,
      `${numeral(sum - a * b)} + ${numeral(a)}·${numeral(b)} = ${numeral(sum)}`,
    );
  }
  return words;
}

export class Code {
  /** @param {() => void} onRun */
  constructor(onRun) {
    this.lines = div("lines");
    this.input = el("textarea", {
      spellcheck: false,
      wrap: "off",
      autocapitalize: "off",
      "aria-label": "Kernel source. Control-Enter runs it.",
    });
    this.sheet = div("sheet", this.lines, this.input);
    this.root = el(
      "div",
      { className: "code mono", tabIndex: 0, role: "group", "aria-label": "Code" },
      this.sheet,
    );
    /** @type {Map<number, HTMLElement>} */
    this.rows = new Map();
    this.shown = "";
    this.version = "";
    this.input.oninput = () => this.list(this.input.value, null);
    this.input.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onRun();
    };
  }

  /** @param {Deck["editor"]} editor The user's typing is replaced only when a new text is opened. */
  setEditor(editor) {
    this.root.classList.toggle("editable", !!editor);
    this.input.hidden = !editor;
    if (editor && editor.version !== this.version) {
      this.version = editor.version;
      this.input.value = editor.text;
      this.list(editor.text, null);
    }
  }

  /** @param {string} text @param {number[] | null} body fold all but these lines and the settings */
  list(text, body) {
    if (this.shown === text + body) return;
    this.shown = text + body;
    const all = text.split("\n");
    const [first, last] = body ?? [1, all.length];
    this.rows = new Map();
    for (let number = first; number <= last; number++) {
      const source = highlighted(all[number - 1].slice(body ? 4 : 0));
      this.rows.set(
        number,
        el("div", { className: "line", "data-line": number }, source, span("live")),
      );
    }
    this.root.style.setProperty("--lines", String(this.rows.size + 1));
    const settings = all.filter((line) => /^(?!SWAP|LAYOUT)[A-Z, ]+ = [\d, ]+$/.test(line));
    fill(this.lines, body && div("line settings", settings.join("  ·  ")), ...this.rows.values());
  }

  /** @param {import("./scene.js").Scene} scene @param {State} state @param {boolean} folded */
  show(scene, state, folded) {
    const editing = !this.input.hidden;
    if (!editing) this.list(scene.data.text, folded ? scene.data.body : null);
    this.root.classList.toggle("numbered", scene.data.findings.length > 0);
    const edited = editing && this.input.value.trimEnd() !== scene.data.text.trimEnd();
    const values = edited ? new Map() : liveValues(scene, state);
    const lines = state.finding ? [state.finding.line] : scene.frames[state.frame].lines;
    this.point(edited ? [] : lines);
    for (const [number, row] of this.rows) setText(row.children[1], values.get(number) ?? "");
  }

  /** Scrolls only when the lines are out of view, so that the code holds still. @param {number[]} lines */
  point(lines) {
    // The frame takes up what is left over, so that no line is cut in half.
    const height = this.lines.firstElementChild?.getBoundingClientRect().height ?? 1;
    this.root.style.borderBlockWidth = `${(this.root.offsetHeight % height) / 2}px`;
    for (const [number, row] of this.rows) row.classList.toggle("current", lines.includes(number));
    const rows = lines.flatMap((line) => this.rows.get(line) ?? []);
    if (!rows.length || this.input.matches(":focus")) return;
    const tops = rows.map((row) => row.offsetTop);
    const each = rows[0].getBoundingClientRect().height;
    const [top, bottom] = [Math.min(...tops), Math.max(...tops) + each];
    const { scrollTop, clientHeight } = this.root;
    if (top >= scrollTop && bottom <= scrollTop + clientHeight) return;
    const spare = Math.floor((clientHeight - bottom + top) / each);
    this.root.scrollTop =
      spare < 0
        ? bottom - Math.floor(clientHeight / each) * each
        : top - Math.ceil(spare / 2) * each;
  }
}
