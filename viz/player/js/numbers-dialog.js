// The "Edit numbers" button, and the dialog in which a viewer types the values of A and B.
// Each matrix is one of the page's settings. A `Control` gives that setting's name, label and
// value.

import { button, div, el, setChildren, span } from "./dom.js";
import { recall, remember } from "./memory.js";

/** The name under which `remember` and `recall` keep the drafts in the tab's storage. */
const DRAFTS_KEY = "numbers";

/** Sends typed matrices to the server. Text that was not applied survives closing and reloading. */
export class NumbersDialog {
  /** @param {Send} send asks the server for other settings */
  constructor(send) {
    this.send = send;
    /** @type {Params} Text that the server has not accepted yet, by the setting's name. */
    this.drafts = recall(DRAFTS_KEY) ?? {};
    /**
     * One control for each matrix, with the text that the server last accepted.
     * @type {Control[]}
     */
    this.controls = [];
    /** Whether Apply was pressed, and the server has not answered yet. */
    this.awaitsAnswer = false;
    this.fields = div("matrices");
    /** Says why the server refused the numbers. */
    this.problem = el("div", { className: "dialog-error", role: "alert" });
    const buttons = div(
      "tools",
      button("Apply", () => this.apply(), { className: "primary" }),
      button("Revert", () => this.revert(), { title: "Back to the numbers in the picture" }),
      button("Close", () => this.dialog.close()),
    );
    this.dialog = el(
      "dialog",
      { "aria-label": "Edit the numbers" },
      div("dialog-body", el("h2", {}, "Edit the numbers"), this.fields, this.problem, buttons),
    );
    this.dialog.onmousedown = ({ target }) => {
      // The dialog's body covers the dialog, so only a click outside it has the dialog as target.
      const isOnBackdrop = target === this.dialog;
      if (isOnBackdrop) this.dialog.close();
    };
    const openButton = button("Edit numbers", () => this.open(), { className: "action" });
    this.root = div("", openButton, this.dialog);
  }

  open() {
    this.rebuildFields();
    this.dialog.showModal();
  }

  apply() {
    this.awaitsAnswer = true;
    const textAreas = [...this.fields.querySelectorAll("textarea")];
    this.send(Object.fromEntries(textAreas.map(({ name, value }) => [name, value])));
  }

  /** Discards the drafts, and shows the matrices that the server last accepted. */
  revert() {
    this.drafts = {};
    this.rebuildFields();
  }

  /** Makes a text area for each matrix, holding its draft or else its accepted text. */
  rebuildFields() {
    remember(DRAFTS_KEY, this.drafts);
    setChildren(this.problem);
    const fields = this.controls.map(({ name, label, value }) => {
      const textArea = el("textarea", { name, className: "mono", rows: 8, wrap: "off" });
      textArea.value = this.drafts[name] ?? value;
      textArea.oninput = () => {
        this.drafts[name] = textArea.value;
        remember(DRAFTS_KEY, this.drafts);
      };
      return el("label", {}, span("bold", label), textArea);
    });
    setChildren(this.fields, ...fields);
  }

  /**
   * Takes in an answer from the server. After Apply, the dialog closes if the answer has no
   * notices (sentences on what was refused), and otherwise shows them.
   * @param {Control[]} controls one for each matrix
   * @param {Deck} deck the server's answer, whose `rejected` has the settings that it refused
   * @returns {boolean} whether the dialog shows the notices, so that the page need not
   */
  show(controls, { rejected, notices }) {
    this.controls = controls;
    if (!this.awaitsAnswer) return false;
    this.awaitsAnswer = false;
    for (const { name } of controls) {
      if (!(name in rejected)) delete this.drafts[name];
    }
    remember(DRAFTS_KEY, this.drafts);
    setChildren(this.problem, ...notices.map((notice) => div("", notice)));
    if (!notices.length) this.dialog.close();
    return this.dialog.open;
  }
}
