// The dialog in which a viewer types the matrices. Closing it keeps what they typed.

import { button, div, el, fill, span } from "./dom.js";
import { recall, remember } from "./memory.js";

export class NumbersDialog {
  /** @param {Send} send */
  constructor(send) {
    /** @type {Params} typed, but not applied */
    this.drafts = recall("numbers") ?? {};
    /** @type {Control[]} */
    this.controls = [];
    this.applying = false;
    this.fields = div("matrices");
    this.problem = el("div", { className: "problem", role: "alert" });
    const apply = () => {
      this.applying = true;
      const typed = [...this.fields.querySelectorAll("textarea")];
      send(Object.fromEntries(typed.map(({ name, value }) => [name, value])));
    };
    const revert = () => {
      this.drafts = {};
      this.refill();
    };
    this.dialog = el(
      "dialog",
      { "aria-label": "Edit the numbers" },
      div(
        "contents",
        el("h2", {}, "Edit the numbers"),
        this.fields,
        this.problem,
        div(
          "tools",
          button("Apply", apply, { className: "primary" }),
          button("Revert", revert, { title: "Back to the numbers in the picture" }),
          button("Close", () => this.dialog.close()),
        ),
      ),
    );
    this.dialog.onmousedown = ({ target }) => target === this.dialog && this.dialog.close();
    const open = () => {
      this.refill();
      this.dialog.showModal();
    };
    this.root = div("", button("Edit numbers", open, { className: "action" }), this.dialog);
  }

  refill() {
    remember("numbers", this.drafts);
    fill(this.problem);
    const fields = this.controls.map(({ name, label, value }) => {
      const field = el("textarea", { name, className: "mono", rows: 8, wrap: "off" });
      field.value = this.drafts[name] ?? value;
      field.oninput = () => {
        this.drafts[name] = field.value;
        remember("numbers", this.drafts);
      };
      return el("label", {}, span("name", label), field);
    });
    fill(this.fields, ...fields);
  }

  /** @param {Control[]} controls @param {Deck} deck @returns {boolean} whether it shows the notices */
  show(controls, { rejected, notices }) {
    this.controls = controls;
    if (!this.applying) return false;
    this.applying = false;
    for (const { name } of controls) if (!(name in rejected)) delete this.drafts[name];
    remember("numbers", this.drafts);
    fill(this.problem, ...notices.map((notice) => div("", notice)));
    if (!notices.length) this.dialog.close();
    return this.dialog.open;
  }
}
