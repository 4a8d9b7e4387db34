// The line on the Your kernel page that says how the editor's program was read: which array is which
// matrix, and its shape, block and grid. It ends with the Change menu, whose fields alter that
// reading, and the button that switches between the layouts for writing and for watching.

import { menu } from "./controls.js";
import { button, div, setText, span } from "./dom.js";

export class Reading {
  /** @param {Send} send asks the server for other settings */
  constructor(send) {
    this.summary = span("muted");
    /** What each parameter was taken for, and why. */
    this.reasons = div("reasons muted");
    /** The header fills this with the fields, since it builds all of a page's controls. */
    this.fields = div("fields");
    this.isPictureLarge = false;
    const switchLayout = () => send({ picture: this.isPictureLarge ? "small" : "large" });
    this.layoutButton = button("", switchLayout, { className: "action" });
    const changeMenu = menu("Change", this.reasons, this.fields);
    this.root = div("reading", this.summary, changeMenu, this.layoutButton);
  }

  /**
   * @param {EditorData} editor from the server; its `reading` is the text of the line
   * @param {Slide} slide the page's one screen; its `say` is the text of `reasons`
   */
  show(editor, slide) {
    this.isPictureLarge = editor.is_picture_large;
    setText(this.summary, editor.reading);
    setText(this.reasons, slide.say);
    setText(this.layoutButton, this.isPictureLarge ? "Enlarge the editor" : "Enlarge the picture");
    // A slide has a variant for each animation that it can show, so none if nothing could be
    // traced.
    const hasPicture = slide.variants.length > 0;
    this.layoutButton.hidden = !hasPicture && !this.isPictureLarge;
  }
}
