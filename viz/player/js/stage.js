// The middle of the player: the picture and the code, or a lesson's chart, or a notice.

import { heatMap } from "./board.js";
import { captionFor } from "./caption.js";
import { barRows, cardContents } from "./card.js";
import { Chooser } from "./chooser.js";
import { Code } from "./code.js";
import { div, el, fill, setText, span } from "./dom.js";
import { isPhone } from "./fit.js";
import { spoken } from "./language.js";
import { findingsPanel, panelFor, panelKind } from "./panels.js";
import { Picture } from "./picture.js";
import { showThread } from "./thread-view.js";
import { WholeGpuView } from "./whole-gpu.js";

/** @type {Card} */
const EDITED = {
  headline: "Edited since the last run",
  aside: "",
  bars: [],
  facts: [],
  note: "Ctrl+Enter checks the new text.",
  busy: false,
  actions: [{ label: "Check it now", set: {}, href: "", unless: null }],
};

export class Stage {
  /**
   * @param {Send | null} send @param {(change: Partial<State>) => void} onChange
   * @param {(language: import("./language.js").Language) => void} onLanguage
   */
  constructor(send, onChange, onLanguage) {
    this.send = send;
    this.onChange = onChange;
    this.folded = true;
    /** @type {Cell | null} */
    this.hover = null;
    /** @type {import("./scene.js").Scene | null} */
    this.scene = null;
    this.picture = new Picture(
      (cell) => {
        if (JSON.stringify(cell) === JSON.stringify(this.hover)) return;
        this.hover = cell;
        onChange({});
      },
      ({ array, address }) => {
        const thread = array === this.scene?.C ? this.scene.owner(address) : -1;
        this.hover = null;
        if (thread >= 0) onChange({ thread });
      },
    );
    this.chooser = new Chooser(onChange);
    this.code = new Code(onLanguage);
    this.panel = div("panel");
    this.findings = div("findings");
    this.card = div("card");
    this.second = div("second");
    this.thread = div("thread-view");
    this.gpu = new WholeGpuView(send);
    this.figure = el("div", { className: "figure-area", tabIndex: 0 });
    this.left = div("left", this.chooser.root, this.picture.root, this.picture.legend, this.thread);
    this.right = div(
      "right",
      this.code.bar,
      this.code.root,
      this.panel,
      this.findings,
      this.card,
      this.second,
    );
    this.root = div("stage", this.figure, this.gpu.root, this.left, this.right);
    /** @type {Map<Element, unknown>} */
    this.showing = new Map();
    this.wasPhone = isPhone();
  }

  /**
   * Refills a part only when its subject changes, so that a focused button in it stays focused.
   * @param {HTMLElement} part @param {unknown} subject @param {() => (Node | false | null)[]} contents
   */
  refill(part, subject, contents) {
    part.hidden = !subject;
    if (this.showing.get(part) !== subject) fill(part, ...(subject ? contents() : []));
    this.showing.set(part, subject);
  }

  /**
   * @param {Slide} slide @param {Variant | undefined} variant
   * @param {import("./scene.js").Scene | null} scene @param {State} state @param {number} speed
   * @returns {string} the caption
   */
  show(slide, variant, scene, state, speed) {
    const [editing, edited] = [!!this.code.editor, !!this.code.editor?.edited];
    const asking = !!slide.ask && !state.revealed;
    const card = edited ? EDITED : asking ? null : variant?.card;
    const findings = (!edited && !asking && scene?.data.findings) || [];
    const { notice, svg, table, gpu, board, rungs } = slide;
    const said = (/** @type {string} */ words) =>
      scene?.data.inC ? spoken(this.code.language, words) : words;
    const second = !edited && card && variant?.second;
    const [isOverview, isClose] = [!!(gpu || board || rungs.length), slide.picture === "thread"];
    this.root.classList.toggle("overview", isOverview);
    this.root.classList.toggle("close-up", isClose);
    this.root.classList.toggle("edited", edited);
    this.scene = scene;
    this.root.hidden = !scene && !notice && !svg && !table.length && !isOverview;
    this.gpu.root.hidden = !gpu;
    this.thread.hidden = !isClose;
    this.picture.root.hidden = this.picture.legend.hidden = isClose;
    this.code.root.hidden = isOverview;
    this.left.hidden = !scene;
    this.right.hidden = !scene && !editing && !(isOverview && slide.variants[0]?.card);
    this.panel.hidden =
      !scene ||
      isClose ||
      !!second ||
      (!!scene.data.findings.length && (editing || !!state.finding || !!card));
    this.refill(this.card, card, () => (card ? cardContents(card, this.send) : []));
    this.refill(this.second, second, () => (second ? cardContents(second, this.send) : []));
    this.refill(this.findings, findings.length > 0 && findings, () =>
      findingsPanel(findings, (finding) =>
        this.onChange({ finding, frame: finding.frame, thread: finding.thread }),
      ),
    );
    for (const [n, node] of [...this.findings.children].entries()) {
      setText(node.children[1], said(findings[n].message));
      node.ariaPressed = String(findings[n] === state.finding);
      // Of many, one is read at a time; the others keep their names.
      const open =
        (findings.length <= 2 && !findings[n].folded) ||
        findings[n] === (state.finding ?? findings[0]);
      node.classList.toggle("brief", !open);
    }
    if (this.wasPhone !== isPhone() || this.figure.classList.contains("veiled") !== asking)
      this.showing.delete(this.figure);
    this.wasPhone = isPhone();
    this.refill(this.figure, !scene && !gpu && slide, () =>
      figureContents(slide, this.send, asking),
    );
    this.figure.classList.toggle("veiled", asking);
    this.code.root.classList.toggle("terse", asking || !!scene?.data.inC);
    this.code.show(scene, state, this.folded, slide.line);
    this.code.scroll();
    if (gpu) return this.gpu.show(gpu, state.frame, speed);
    if (!scene) return slide.source;
    if (isClose) {
      showThread(this.thread, scene, state, (thread) => this.onChange({ thread }));
      this.chooser.show(scene, state);
      return captionFor(scene, state);
    }
    const hatch = !this.panel.hidden && panelKind(scene, state) === "sectors";
    const hovered = this.picture.draw(scene, state, { hover: this.hover, hatch, speed });
    // Last, because the parts above measure the page, and would wait for these to be laid out.
    if (!this.panel.hidden)
      fill(this.panel, ...panelFor(scene, state, variant?.offsets.map(said) ?? []));
    this.chooser.show(scene, state);
    return edited
      ? "The picture is of the text as it was last run."
      : hovered || captionFor(scene, state);
  }
}

/** @param {Slide} slide @param {Send | null} send @param {boolean} asking */
function figureContents({ notice, svg, table, title, board, rungs }, send, asking) {
  const row = (/** @type {string[]} */ cells, /** @type {"th" | "td"} */ tag) =>
    el("tr", {}, ...cells.map((cell, n) => el(tag, { "data-heading": table[0][n] }, cell)));
  const [head, ...rows] = table;
  return [
    notice && el("div", { className: "card notice", role: "alert" }, ...cardContents(notice, send)),
    board && heatMap(board, send, asking),
    rungs.length > 0 &&
      div(
        "ladder",
        barRows(rungs, send),
        div(
          "legend",
          div("", span("swatch mid"), "measured or recorded"),
          div("", span("swatch hatched"), "≈ modelled"),
        ),
      ),
    // The one piece of markup in a deck: Vega's own drawing of one of our charts.
    !!svg && el("div", { className: "chart", role: "img", "aria-label": title, innerHTML: svg }),
    !!head &&
      el(
        "table",
        {},
        el("thead", {}, row(head, "th")),
        el("tbody", {}, ...rows.map((cells) => row(cells, "td"))),
      ),
  ];
}
