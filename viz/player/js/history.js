// The editor's undo history. It outlives the page, so the browser's own will not do.

/**
 * @typedef {object} Step
 * @property {string} text
 * @property {number} caret
 * @property {{before: Params, after: Params}} [opened] the settings, where a new text was opened
 */

const MAX_CHARACTERS = 1_000_000; // over all steps
const PAUSE_MS = 800; // typing with no such pause is one step

export class History {
  /** @param {{steps: Step[], at: number} | null} saved */
  constructor(saved) {
    this.steps = saved?.steps ?? [];
    this.at = saved?.at ?? -1;
    this.typed = -Infinity;
  }

  /** @returns {Step | undefined} */
  get now() {
    return this.steps[this.at];
  }

  /** @param {Step} step @param {number} [typed] when, if it is a keystroke */
  record(step, typed = -Infinity) {
    const goesOn = typed > -Infinity && typed - this.typed < PAUSE_MS;
    this.typed = typed;
    this.steps = [...this.steps.slice(0, this.at + Number(!goesOn)), step];
    let size = this.steps.reduce((sum, { text }) => sum + text.length + 100, 0);
    while (size > MAX_CHARACTERS && this.steps.length > 2)
      size -= (this.steps.shift()?.text.length ?? 0) + 100;
    this.at = this.steps.length - 1;
  }

  /**
   * @param {number} way -1 to undo, 1 to redo
   * @returns {Params | undefined} the settings to return to, if this passes an opening
   */
  move(way) {
    if (!this.steps[this.at + way]) return;
    this.typed = -Infinity;
    this.at += way;
    return way < 0 ? this.steps[this.at + 1].opened?.before : this.now?.opened?.after;
  }
}
