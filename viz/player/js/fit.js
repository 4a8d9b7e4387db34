// Fits the player to a small screen, where a smaller font is better than a line that is cut off.

/** A selector for the parts of the player whose contents must not overflow. */
const CHECKED_PARTS = `.header, .say, .figure-area, .thread-view, .lane-map, .fragment,
  .right, .panel, .findings, .caption, .footer`;
// The CSS variable --scale multiplies the player's font size. It starts at 1.
const SCALE_STEP = 0.04;
const SMALLEST_SCALE = 0.72;
const TOLERANCE_PX = 2;

/** Whether the window is as narrow as a phone's, in CSS pixels. */
export const isPhone = () => innerWidth < 600;

/** @param {Element} part */
const overflows = (part) =>
  part.scrollHeight > part.clientHeight + TOLERANCE_PX ||
  part.scrollWidth > part.clientWidth + TOLERANCE_PX;

/**
 * Shrinks the player's font by one step if any part of the player overflows.
 * @param {HTMLElement} playerRoot
 * @returns {boolean} whether the font shrank, in which case the player must be drawn again
 */
export function shrink(playerRoot) {
  const scale = Number(playerRoot.style.getPropertyValue("--scale") || 1);
  // On a narrow screen the style sheet sets --stacked, and the page scrolls. An open menu
  // overflows on purpose.
  const isStacked = getComputedStyle(playerRoot).getPropertyValue("--stacked");
  const hasOpenMenu = playerRoot.querySelector("details[open]");
  if (isStacked || hasOpenMenu || scale <= SMALLEST_SCALE) return false;
  if (![...playerRoot.querySelectorAll(CHECKED_PARTS)].some(overflows)) return false;
  playerRoot.style.setProperty("--scale", String(scale - SCALE_STEP));
  return true;
}

/**
 * Restores the player's font to its full size.
 * @param {HTMLElement} playerRoot
 */
export const unshrink = (playerRoot) => playerRoot.style.removeProperty("--scale");
