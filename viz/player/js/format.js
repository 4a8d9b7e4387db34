// Writes numbers as text, for the player's captions, panels and labels.

/** Writes a number with commas between the thousands. */
export const withCommas = new Intl.NumberFormat("en").format;

/**
 * Writes a count and its noun, such as "1 sector" or "1,024 sectors".
 * @param {number} count @param {string} singular @param {string} [pluralForm]
 */
export const plural = (count, singular, pluralForm = `${singular}s`) =>
  `${withCommas(count)} ${count === 1 ? singular : pluralForm}`;

/**
 * Writes a matrix's value to six significant digits or, from 100,000 up, to one decimal place. NaN
 * becomes "?", because a trace uses NaN for the contents of memory that nothing has stored to.
 * @param {number} value
 */
export function formatValue(value) {
  if (Number.isNaN(value)) return "?";
  const rounded = Math.abs(value) < 1e5 ? value.toPrecision(6) : value.toFixed(1);
  return String(Number(rounded)); // drops trailing zeros
}

/**
 * Writes a multiplication without its result, such as "3·(-2)".
 * @param {number} a @param {number} b
 */
export const productText = (a, b) =>
  [a, b].map((factor) => (factor < 0 ? `(${formatValue(factor)})` : formatValue(factor))).join("·");

/**
 * Joins each unit, and each "≈", to its number with a non-breaking space.
 * @param {string} text
 */
export function keepUnitsWithNumbers(text) {
  const spaceBeforeUnit = /(?<=\d) (?=([kMG]?B|[mµ]?s)\b)/g; // of bytes or of seconds
  return text.replaceAll("≈ ", "≈\u00a0").replace(spaceBeforeUnit, "\u00a0");
}
