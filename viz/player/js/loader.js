// Loads the player's modules from their texts, since an inline script has no folder to import from.
// bundle.py pastes this file into the page, followed by a call of `importFrom`.

/**
 * Imports a module and all that it depends on. Each text gets a blob URL, and its relative imports
 * are rewritten to the blob URLs of the others. Modules therefore cannot import in a cycle.
 * @param {Record<string, string>} sources each module's text, by file name
 * @param {string} entry the file name of the module to import
 */
export function importFrom(sources, entry) {
  /** @type {Record<string, string>} */
  const urls = {};
  /**
   * Returns a module's blob URL, which is made on first use.
   * @param {string} fileName
   * @returns {string}
   */
  const urlOf = (fileName) => {
    if (!urls[fileName]) {
      const text = sources[fileName].replace(
        / from "\.\/([\w-]+\.js)";$/gm,
        (_, dependency) => ` from "${urlOf(dependency)}";`,
      );
      const nameInStackTraces = `\n//# sourceURL=${fileName}`;
      const blob = new Blob([text, nameInStackTraces], { type: "text/javascript" });
      urls[fileName] = URL.createObjectURL(blob);
    }
    return urls[fileName];
  };
  return import(urlOf(entry));
}
