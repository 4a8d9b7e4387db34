// The two paragraphs around the picture: a lesson's text above it, and the frame's caption below.
// A lesson's slide has either a text to read (`say`), or a question (`ask`) and its `answer`.
// A slide is one screen, and a frame is one step of its animation. `state` is the viewer's
// position.

import { el, setText } from "./dom.js";
import { isQuestionOpen } from "./playhead.js";

/** A slide with more characters of text than this needs more than two lines for them. */
const TWO_LINES_OF_TEXT = 260;

/** Owns the two paragraphs. The player puts them in their places. */
export class Narration {
  constructor() {
    this.slideText = el("p", { className: "say", "aria-live": "polite" });
    this.caption = el("p", { className: "caption", "aria-live": "polite" });
  }

  /**
   * Shows the slide's question (`ask`), its answer once revealed, or else its narration (`say`).
   * @param {Slide} slide
   * @param {State} state
   */
  showSlideText(slide, state) {
    const asking = isQuestionOpen(slide, state);
    if (asking) setText(this.slideText, slide.ask);
    else if (state.revealed) setText(this.slideText, slide.answer);
    else setText(this.slideText, slide.say);
    // The class "long" sets a smaller font. It depends on the longer of question and answer, so
    // that the paragraph's style does not change, and move the picture, when the answer appears.
    const length = slide.say.length + Math.max(slide.ask.length, slide.answer.length);
    this.slideText.classList.toggle("asking", asking);
    this.slideText.classList.toggle("long", length > TWO_LINES_OF_TEXT);
  }

  /** @param {string} caption */
  showCaption(caption) {
    setText(this.caption, caption);
  }
}
