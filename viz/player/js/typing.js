// What Tab and Enter do to a text and its selection.

/** @typedef {{text: string, start: number, end: number}} Selected */

const INDENT = "    ";

/** @param {string} text @param {number} at */
const lineStart = (text, at) => text.slice(0, at).lastIndexOf("\n") + 1;

/** @param {Selected} now @param {string} added @returns {Selected} */
function inserted({ text, start, end }, added) {
  const caret = start + added.length;
  return { text: text.slice(0, start) + added + text.slice(end), start: caret, end: caret };
}

/** Keeps the indent, and deepens it after a colon. @param {Selected} now */
export function newLine(now) {
  const line = now.text.slice(lineStart(now.text, now.start), now.start);
  const opens = /^[^#]*:\s*(#.*)?$/.test(line);
  return inserted(now, `\n${line.match(/^[ \t]*/)?.[0]}${opens ? INDENT : ""}`);
}

/** To the next stop; with a selection, or outwards, whole lines. @param {Selected} now @param {boolean} outwards */
export function indented(now, outwards) {
  const { text, start, end } = now;
  const first = lineStart(text, start);
  if (start === end && !outwards) return inserted(now, INDENT.slice((start - first) % 4));
  const stop = `${text}\n`.indexOf("\n", Math.max(start, end - 1));
  const lines = text.slice(first, stop).split("\n");
  const moved = lines.map((line) =>
    outwards ? line.replace(/^( {1,4}|\t)/, "") : line && INDENT + line,
  );
  const block = moved.join("\n");
  return {
    text: text.slice(0, first) + block + text.slice(stop),
    start: start === first ? first : Math.max(first, start + moved[0].length - lines[0].length),
    end: Math.max(first, end + block.length - (stop - first)),
  };
}
