// The drill. Every keystroke goes to this tab's storage, so no reload or change of page loses it.

/**
 * @typedef {{number: number, typed: string}} Attempt
 * @typedef {{text: string, unit: string, working: string}} Question
 * @typedef {Attempt & {right: boolean, words: string}} Mark
 * @typedef {{givens: string, questions: Question[], mark: Mark | null}} Drill
 * @typedef {{open: boolean, number: number, answers: Record<number, string>}} Progress
 */

const STORE = "tilescope practice";
const FORM = `<summary>Ask me the drill's questions</summary>
  <p class="note"></p>
  <form>
    <label><b></b> <span></span><input maxlength="40" autocomplete="off"></label>
    <button class="primary">Check</button>
    <button type="button" name="reveal">Show the working</button>
    <button type="button" name="back">Back</button>
    <button type="button" name="next">Next question</button>
    <p class="mark" role="status"></p>
    <p class="working"></p>
  </form>`;

/** @type {Progress} */
const progress = { open: false, number: 0, answers: {} };
try {
  Object.assign(progress, JSON.parse(sessionStorage.getItem(STORE) ?? "{}"));
} catch {
  // Storage is switched off, so progress lasts until the next reload.
}

/** @param {Partial<Progress>} change */
function keep(change) {
  Object.assign(progress, change);
  try {
    sessionStorage.setItem(STORE, JSON.stringify(progress));
  } catch {
    // As above.
  }
}

let revealed = false;

/**
 * Streamlit calls this again whenever the data changes.
 * @param {{data: Drill, parentElement: HTMLElement, setStateValue: (name: string, value: Attempt) => void}} host
 */
export default function show({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector("details") ?? document.createElement("details");
  if (!root.parentNode) {
    Object.assign(root, { className: "practice", innerHTML: FORM, open: progress.open });
    parentElement.append(root);
  }
  /** @param {string} selector */
  const part = (selector) => /** @type {HTMLElement} */ (root.querySelector(selector));
  const input = /** @type {HTMLInputElement} */ (part("input"));
  const count = data.questions.length;

  function draw() {
    const number = progress.number % count;
    const { text, unit, working } = data.questions[number];
    const typed = progress.answers[number] ?? "";
    const mark = data.mark?.number === number && data.mark.typed === typed ? data.mark : null;
    if (input.value !== typed) input.value = typed;
    part(".note").textContent = data.givens;
    part("b").textContent = `${number + 1} of ${count}. ${text}`;
    part("span").textContent = `In ${unit}.`;
    part(".mark").textContent = mark?.words ?? "";
    part(".mark").classList.toggle("right", Boolean(mark?.right));
    part(".working").textContent = revealed || mark?.right ? working : "";
  }

  /** @param {number} way */
  function move(way) {
    revealed = false;
    keep({ number: (progress.number + way + count) % count });
    draw();
    input.focus();
  }

  root.ontoggle = () => keep({ open: root.open });
  input.oninput = () => {
    keep({ answers: { ...progress.answers, [progress.number % count]: input.value } });
    draw();
  };
  part("form").onsubmit = (event) => {
    event.preventDefault();
    setStateValue("attempt", { number: progress.number % count, typed: input.value });
  };
  part("[name=reveal]").onclick = () => {
    revealed = true;
    draw();
  };
  part("[name=back]").onclick = () => move(-1);
  part("[name=next]").onclick = () => move(1);
  draw();
}
