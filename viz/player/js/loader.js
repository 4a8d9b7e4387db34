// Starts the player's modules from their texts, since an inline script has no folder to import from.

/** @param {Record<string, string>} sources by file name @param {string} entry */
export function importFrom(sources, entry) {
  /** @type {Record<string, string>} */
  const addresses = {};
  /** @param {string} name @returns {string} */
  const addressOf = (name) => {
    if (!addresses[name]) {
      const text = sources[name].replace(
        / from "\.\/([\w-]+\.js)";$/gm,
        (_, other) => ` from "${addressOf(other)}";`,
      );
      const file = new Blob([text, `\n//# sourceURL=${name}`], { type: "text/javascript" });
      addresses[name] = URL.createObjectURL(file);
    }
    return addresses[name];
  };
  return import(addressOf(entry));
}
