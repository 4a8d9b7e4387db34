// Helpers for numbers and for lists of numbers.

/**
 * Returns 0, 1, …, count - 1.
 * @param {number} count
 */
export const range = (count) => [...Array(count).keys()];

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/**
 * Returns the distinct values in ascending order.
 * @param {Iterable<number>} values
 */
export const sortedSet = (values) => [...new Set(values)].sort((a, b) => a - b);

/** @param {number[]} values */
export const sumOf = (values) => values.reduce((a, b) => a + b, 0);

/** @param {number[]} values */
export const productOf = (values) => values.reduce((a, b) => a * b, 1);

/**
 * Cuts a list into consecutive pieces of `size` items. The last piece may be shorter.
 * @template Item
 * @param {Item[]} items @param {number} size
 */
export const chunks = (items, size) =>
  range(Math.ceil(items.length / size)).map((n) => items.slice(n * size, (n + 1) * size));
