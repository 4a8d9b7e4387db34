// On a small screen, type that is a little smaller is better than a line that is cut off.

const BOXES = `.header, .say, .figure-area, .thread-view, .lane-map, .fragment,
  .right, .panel, .findings, .caption, .footer`;
const [STEP, SMALLEST] = [0.04, 0.72];

export const isPhone = () => innerWidth < 600;

/** @param {Element} box */
const overflows = (box) =>
  box.scrollHeight > box.clientHeight + 2 || box.scrollWidth > box.clientWidth + 2;

/** Shrinks the player's type by a step if some part has no room. @param {HTMLElement} deck */
export function shrink(deck) {
  const scale = Number(deck.style.getPropertyValue("--scale") || 1);
  const stacked = getComputedStyle(deck).getPropertyValue("--stacked");
  if (stacked || scale <= SMALLEST || deck.querySelector("details[open]")) return false;
  if (![...deck.querySelectorAll(BOXES)].some(overflows)) return false;
  deck.style.setProperty("--scale", String(scale - STEP));
  return true;
}

/** @param {HTMLElement} deck */
export const unshrink = (deck) => deck.style.removeProperty("--scale");
