// What this browser tab remembers, in sessionStorage, across reloads and changes of page.

/**
 * How the viewer left a page. It is stored under the page's name.
 * @typedef {object} PageMemory
 * @property {Params} kept every valid setting, including those that were not in use
 * @property {Params} params the settings that were in use
 * @property {string} deckKey identifies the deck (the page's slides) that `playhead` refers to
 * @property {Params} playhead the viewer's position in that deck
 * @property {string} visit the id of the visit to the page (see `Settings.visit`)
 * @property {string} address what the address bar showed
 */

/**
 * Returns the value that `remember` stored under a name, or null if there is none.
 * @param {string} name
 */
export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`tilescope ${name}`) ?? "null");
  } catch {
    return null; // storage is switched off
  }
}

/**
 * Stores a value as JSON, for as long as the tab is open.
 * @param {string} name
 * @param {unknown} value
 */
export function remember(name, value) {
  try {
    sessionStorage.setItem(`tilescope ${name}`, JSON.stringify(value));
  } catch {
    // Storage is off or full. The address still has the settings.
  }
}

/**
 * Returns the changes to a page's settings that the server had not answered, or was never sent.
 * @param {string} page
 * @returns {Params[]}
 */
export const recallUnanswered = (page) => recall(`${page} unanswered`) ?? [];

/**
 * @param {string} page
 * @param {Params[]} changes to the page's settings, which the server has not answered yet
 */
export const rememberUnanswered = (page, changes) => remember(`${page} unanswered`, changes);

/**
 * Returns an action's link to another page, completed with the settings that the viewer left there.
 * A setting that the link names wins, unless the remembered value is among those that the action's
 * `unless` lists for that setting.
 * @param {Action} action
 */
export function linkWithRememberedSettings({ href, unless }) {
  const url = new URL(href, location.href);
  if (!url.search) return href; // a page that is opened with no settings restores its own
  const page = url.pathname.split("/").at(-1) ?? "";
  /** @type {Params} */
  const remembered = Object.assign({}, recall(page)?.params, ...recallUnanswered(page));
  for (const [name, value] of Object.entries(remembered)) {
    if (!url.searchParams.has(name) || unless?.[name]?.includes(value)) {
      url.searchParams.set(name, value);
    }
  }
  return url.href;
}
