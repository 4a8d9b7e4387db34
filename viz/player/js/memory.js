// What this tab remembers of each page, across reloads and visits to the others.

/** @typedef {{kept: Params, params: Params, deckKey: string, playhead: Params, visit: string, address: string}} Memory */

/** @param {string} name */
export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`tilescope ${name}`) ?? "null");
  } catch {
    return null; // storage is switched off
  }
}

/** @param {string} name @param {unknown} value */
export function remember(name, value) {
  try {
    sessionStorage.setItem(`tilescope ${name}`, JSON.stringify(value));
  } catch {
    // Storage is off or full. The address still has the settings.
  }
}

/** Changes that the server had not answered, or was never sent. @param {string} page @returns {Params[]} */
export const unanswered = (page) => recall(`${page} unanswered`) ?? [];

/** A link to another page, filled out with the viewer's settings there. @param {Action} action */
export function withMemory({ href, unless }) {
  const url = new URL(href, location.href);
  const page = url.pathname.split("/").at(-1) ?? "";
  /** @type {Params} */
  const own = url.search ? Object.assign({}, recall(page)?.params, ...unanswered(page)) : {};
  for (const [name, value] of Object.entries(own)) {
    if (!url.searchParams.has(name) || unless?.[name]?.includes(value))
      url.searchParams.set(name, value);
  }
  return url.search ? url.href : href;
}
