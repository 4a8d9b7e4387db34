// Numba or CUDA C: the viewer's choice for every page, and the few words that differ.

/** @typedef {"numba" | "c"} Language */

const KEY = "tilescope language";

/** @type {[Language, string][]} */
export const LANGUAGES = [
  ["numba", "Numba"],
  ["c", "CUDA C"],
];

/** @param {string | undefined} name @returns {Language | null} */
const asLanguage = (name) => (name === "c" || name === "numba" ? name : null);

/** The viewer's language. A slide may have one of its own, which holds for that slide alone. */
export class LanguageChoice {
  /** @param {string | undefined} linked the language in the address @param {Slide} slide the one that it opens */
  constructor(linked, slide) {
    const language = asLanguage(linked);
    if (language) keepLanguage(language);
    this.preferred = language ?? keptLanguage();
    // The address of a slide with its own language names one only after a use of the switch.
    this.hasSwitched = !!language && !!slide.start.language;
  }

  /** @param {Language} language */
  switchTo(language) {
    this.preferred = language;
    this.hasSwitched = true;
    keepLanguage(language);
  }

  /** The slide's own language, until the viewer has used the switch. @param {Slide} slide */
  setBySlide(slide) {
    return this.hasSwitched ? null : asLanguage(slide.start.language);
  }

  /** @param {Slide} slide @returns {Language} */
  shownOn(slide) {
    return this.setBySlide(slide) ?? this.preferred;
  }
}

/** The language that this browser was last given. @returns {Language} */
function keptLanguage() {
  try {
    return localStorage.getItem(KEY) === "c" ? "c" : "numba";
  } catch {
    return "numba"; // storage is switched off
  }
}

/** @param {Language} language */
function keepLanguage(language) {
  try {
    localStorage.setItem(KEY, language);
  } catch {
    // The address still has it.
  }
}

/** Of a text in the editor. @param {string} text @returns {Language} */
export const languageOf = (text) =>
  /__global__|#include/.test(text) && !/^[ \t]*@[\w.]*cuda\.jit/m.test(text) ? "c" : "numba";

/** For words that quote a built-in kernel. @param {Language} language @param {string} words */
export const spoken = (language, words) =>
  language === "c"
    ? words.replaceAll(" // ", " / ").replaceAll("cuda.syncthreads", "__syncthreads")
    : words;
