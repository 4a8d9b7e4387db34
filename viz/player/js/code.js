// The code panel: the kernel's text, with the current lines highlighted and the chosen thread's
// values beside them.

import { segmented } from "./controls.js";
import { div, el, fill, setText, span } from "./dom.js";
import { LANGUAGES, languageOf } from "./language.js";
import { liveValues } from "./live-values.js";
import { hideCutOff } from "./thin.js";

/** @import { Editor } from "./editor.js" */
/** @import { Language } from "./language.js" */
/** @import { Scene } from "./scene.js" */

/**
 * One line on the screen.
 * @typedef {object} Row
 * @property {number} tracedLine the line of the traced text that it stands for, or 0 if none
 * @property {string} text
 * @property {HTMLElement} element
 * @property {HTMLElement} valueLabel holds the chosen thread's values
 */

// The three groups match a comment or string, a keyword, and a number or a division operator.
const TOKENS = {
  numba:
    /(#.*|""".*|"[^"]*"|'[^']*')|\b(def|for|in|if|elif|else|while|return|break|continue|and|or|not|import|from|as)\b|(\b\d[\d.]*\b|%|\/\/)/g,
  c: /(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*\s.*|"[^"]*")|(#\w+|\b(?:for|if|else|while|do|return|break|continue|const|constexpr|template|__\w+__)\b)|(\b\d[\d.]*f?\b|%|(?<= )\/(?= ))/g,
};
/** The most spaces that `dedent` removes. It also bounds the count when every line is blank. */
const MOST_INDENT = 80;

/**
 * Draws a line of code with its syntax highlighted.
 * @param {string} line @param {Language} language
 */
function highlighted(line, language) {
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(TOKENS[language])) {
    const [token, commentOrString, keyword] = match;
    let className = "figure"; // a number or a division operator
    if (commentOrString) className = "remark";
    else if (keyword) className = "keyword";
    parts.push(line.slice(end, match.index), span(className, token));
    end = match.index + token.length;
  }
  const source = span("source", ...parts, line.slice(end));
  // A line that wraps hangs two characters to the right of its own start.
  source.style.setProperty("--indent", String(line.search(/\S|$/) + 2));
  return source;
}

/**
 * Removes the spaces that all the lines begin with.
 * @param {string[]} lines
 */
function dedent(lines) {
  const indents = lines.map((line) => line.search(/\S/)).filter((indent) => indent >= 0);
  const commonIndent = new RegExp(`^ {0,${Math.min(MOST_INDENT, ...indents)}}`);
  return lines.map((line) => line.replace(commonIndent, ""));
}

/**
 * Spells variables as a line of code does. The CUDA C listing appends "_" to a reserved name.
 * @param {string} assignments such as "row = 1, col = 2" @param {string} line
 */
const spellAsIn = (assignments, line) =>
  assignments.replace(/[a-z]+(?= =)/g, (name) => (line.includes(`${name}_ `) ? `${name}_` : name));

/** Shows a kernel's text. On the page "Your kernel", it also holds the editor. */
export class Code {
  /** @param {(language: Language) => void} onLanguage called when the viewer switches language */
  constructor(onLanguage) {
    this.lines = div("lines");
    this.sheet = div("sheet", this.lines);
    this.root = el(
      "div",
      { className: "code mono", tabIndex: 0, role: "group", "aria-label": "Code" },
      this.sheet,
    );
    /** The kernel's constants, such as "T = 16", which are shown above the listing. */
    this.sizes = span("sizes");
    this.languageSwitch = segmented("Language", LANGUAGES, (value) =>
      onLanguage(value === "c" ? "c" : "numba"),
    );
    this.bar = div("code-bar", this.languageSwitch.root, this.sizes);
    /** @type {Row[]} */
    this.rows = [];
    /** @type {{text: string, folded: boolean} | null} What the rows were built from. */
    this.listed = null;
    /** @type {Language} The viewer's choice, or the language of the editor's text. */
    this.language = "numba";
    /** @type {Editor | null} */
    this.editor = null;
  }

  /**
   * Lays the editor's text area over the listing. The text area's own letters are transparent.
   * @param {Editor} editor
   */
  attach(editor) {
    this.editor = editor;
    this.root.classList.add("editable");
    this.sheet.append(editor.input);
  }

  /**
   * Shows the editor's text or else the scene's, as of the current frame.
   * @param {Scene | null} scene @param {State} state
   * @param {object} options
   * @param {boolean} options.folded whether to show only the kernel's body
   * @param {number | null} options.errorLine the line for which the kernel was refused, if it was
   */
  show(scene, state, { folded, errorLine }) {
    const { editor } = this;
    if (editor) {
      this.language = languageOf(editor.text);
      this.buildRows({ text: editor.text, body: [], settings: [] }, { folded: false });
    } else if (scene) {
      const { listing, inC } = scene.data; // only a built-in kernel has `inC`, its CUDA C
      this.buildRows(this.language === "c" && inC ? inC : listing, { folded });
    }
    this.bar.hidden = this.root.hidden || !(editor || scene?.data.inC);
    this.languageSwitch.show(this.language);

    const isEdited = !!editor?.edited;
    const trace = isEdited ? null : scene; // an edit makes the scene's line numbers stale
    const isBuiltIn = !!trace?.data.inC;
    const needsLineNumbers = !!trace && (!isBuiltIn || trace.data.findings.length > 0);
    this.root.classList.toggle("numbered", needsLineNumbers);

    /** @type {number[]} */
    let currentLines = [];
    if (!isEdited && errorLine) currentLines = [errorLine];
    else if (!isEdited && state.finding) currentLines = [state.finding.line];
    else if (trace) currentLines = trace.frames[state.frame].lines;
    this.annotateRows(currentLines, trace ? liveValues(trace, state) : new Map());
  }

  /**
   * Builds a row for each line of a listing, unless the rows already show that listing.
   * Its `body` is the first and last line to show when folded. Its `origins`, if any, give the
   * line of the traced text that each line stands for.
   * @param {Listing} listing @param {{folded: boolean}} options
   */
  buildRows({ text, body, settings, origins }, { folded }) {
    if (this.listed?.text === text && this.listed.folded === folded) return;
    this.listed = { text, folded };
    fill(this.sizes, ...settings.flatMap((line) => [span("", line), " "]));
    let lines = text.split("\n");
    if (lines.length > (this.editor?.deck?.editor?.max_lines ?? Infinity)) {
      // The server will refuse a text this long, and highlighting it would slow down typing.
      this.rows = [];
      fill(this.lines, div("plain", `${text}\n`));
      return;
    }
    let firstLine = 1;
    if (folded) {
      const [bodyStart, bodyEnd] = body;
      firstLine = bodyStart;
      lines = dedent(lines.slice(bodyStart - 1, bodyEnd));
    }
    const language = languageOf(text);
    this.rows = lines.map((line, n) => {
      const lineNumber = firstLine + n;
      const tracedLine = origins ? origins[lineNumber - 1] : lineNumber;
      const valueLabel = span("live");
      const props = { className: "line", "data-line": tracedLine || "" };
      const element = el("div", props, highlighted(line, language), valueLabel);
      return { tracedLine, text: line, element, valueLabel };
    });
    fill(this.lines, ...this.rows.map(({ element }) => element));
  }

  /** @param {number[]} currentLines @param {Map<number, string>} valuesByLine */
  annotateRows(currentLines, valuesByLine) {
    for (const [n, { tracedLine, text, element, valueLabel }] of this.rows.entries()) {
      // One line of Numba may be several lines of C. Its values go beside the last of them.
      const isContinued = this.rows[n + 1]?.tracedLine === tracedLine;
      const values = isContinued ? "" : (valuesByLine.get(tracedLine) ?? "");
      setText(valueLabel, spellAsIn(values, text));
      element.classList.toggle("current", currentLines.includes(tracedLine));
    }
    hideCutOff(this.rows.map(({ valueLabel }) => valueLabel));
  }

  /** Scrolls by whole lines, and only if the current lines or the caret are out of view. */
  scroll() {
    const { root, editor } = this;
    const lineHeight = Number.parseFloat(getComputedStyle(root).lineHeight);
    this.fitToWholeLines(lineHeight);
    const followsCaret = this.followsCaret();
    if (followsCaret && !editor?.edited) return;
    const { first, end } = followsCaret ? this.caretSpan() : this.currentSpan(lineHeight);

    const topLine = Math.round(root.scrollTop / lineHeight);
    const visibleLines = Math.floor((root.clientHeight + 1) / lineHeight);
    const spareLines = visibleLines - (end - first);
    const isInView = end === 0 || (first >= topLine && end <= topLine + visibleLines);
    let newTopLine;
    if (isInView) newTopLine = topLine;
    else if (spareLines < 0) newTopLine = end - visibleLines;
    else newTopLine = first - Math.ceil(spareLines / 2);
    root.scrollTop = newTopLine * lineHeight;
  }

  /**
   * Lets the panel's border take up any fraction of a line, so that no line is cut in half.
   * @param {number} lineHeight
   */
  fitToWholeLines(lineHeight) {
    const { root } = this;
    root.style.maxHeight = this.editor ? "" : `${this.lines.offsetHeight + 0.6 * lineHeight}px`;
    const scrollbarHeight = root.offsetHeight - root.clientHeight - 2 * root.clientTop;
    const leftOver = (root.offsetHeight - scrollbarHeight) % lineHeight;
    root.style.borderBlockWidth = `${Math.floor(leftOver / 2)}px`;
  }

  /** Says whether the caret, and not the frame's lines, should stay in view. */
  followsCaret() {
    const { editor } = this;
    if (!editor?.input.matches(":focus")) return false;
    // A paste leaves the caret at the end, far from the kernel that has just run.
    const wasJustPasted = !editor.edited && editor.input.selectionEnd === editor.text.length;
    return !wasJustPasted;
  }

  /** Returns the screen line that the caret is on, counted from 0, and the line after it. */
  caretSpan() {
    const { text, input } = /** @type {Editor} */ (this.editor);
    const end = text.slice(0, input.selectionEnd).split("\n").length;
    return { first: end - 1, end };
  }

  /**
   * Returns the first highlighted screen line and the line after the last, or 0 and 0 if none is.
   * @param {number} lineHeight
   */
  currentSpan(lineHeight) {
    const rows = /** @type {HTMLElement[]} */ ([...this.lines.querySelectorAll(".current")]);
    if (!rows.length) return { first: 0, end: 0 };
    const top = Math.min(...rows.map((row) => row.offsetTop));
    const bottom = Math.max(...rows.map((row) => row.offsetTop + row.offsetHeight));
    return { first: Math.round(top / lineHeight), end: Math.round(bottom / lineHeight) };
  }
}
