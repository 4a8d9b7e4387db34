// Prints a handout (a deck saved as an HTML file): a page for each slide, and one for each answer.

import { div } from "./dom.js";
import { unshrink } from "./fit.js";
import { enterSlide } from "./playhead.js";
import { staticCopy } from "./share.js";

/** @typedef {import("./player.js").Player} Player */

/**
 * Lays out the pages whenever the browser is about to print, and removes them afterwards.
 * @param {Player} player
 */
export function printOnRequest(player) {
  const { signal } = player.lifetime;
  const paper = div("paper");
  addEventListener("beforeprint", () => paper.replaceChildren(...drawPages(player)), { signal });
  addEventListener("afterprint", () => paper.replaceChildren(), { signal });
  player.root.after(paper);
  signal.addEventListener("abort", () => paper.remove());
}

/**
 * Returns the state that each page shows. A lesson's slides are printed at their last frames, with
 * each question on a page before its answer. A lone animation is printed as it is on the screen.
 * @param {Player} player
 * @returns {State[]}
 */
function statesToPrint({ deck, state }) {
  const isLesson = Boolean(deck.title);
  if (!isLesson) return [state];
  return deck.slides.flatMap((_, index) => {
    // At its end, a slide with a question has its answer revealed.
    const end = enterSlide(deck, index, { atEnd: true });
    return end.revealed ? [{ ...end, revealed: false }, end] : [end];
  });
}

/**
 * Draws each page in the player itself and copies it, and then puts the player back as it was.
 * @param {Player} player
 */
function drawPages(player) {
  const { deck, root, stage } = player;
  const onScreen = {
    state: player.state,
    language: stage.code.language,
    className: root.className,
  };
  root.classList.add("snapshot"); // gives the player a fixed size, and hides its controls
  root.classList.remove("dark");
  const pages = statesToPrint(player).map((state) => {
    player.state = state;
    unshrink(root); // the previous page may have needed a smaller font
    player.draw();
    const page = div("page", staticCopy(root));
    page.dataset.number = deck.title ? `${deck.title} · ${state.slide + 1}` : "";
    return page;
  });
  player.state = onScreen.state;
  stage.code.language = onScreen.language;
  root.className = onScreen.className;
  player.presentation.fitToWindow();
  return pages;
}
