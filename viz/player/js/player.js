// The player: the part of a page that shows a deck of slides and steps through their animations.
//
// A lesson is a deck of several slides, and every other page is a deck of one. A handout is an HTML
// file that plays a deck with no server. types.js describes decks, scenes and the other data.

import { Autoplay } from "./autoplay.js";
import { div } from "./dom.js";
import { Editor } from "./editor.js";
import { shrink, unshrink } from "./fit.js";
import { Footer } from "./footer.js";
import { Header } from "./header.js";
import { LanguageChoice } from "./language.js";
import { Links } from "./links.js";
import { Narration } from "./narration.js";
import { Notices } from "./notices.js";
import {
  clampToDeck,
  enterSlide,
  framesOf,
  isAsking,
  playheadOf,
  startOf,
  step,
  variantOf,
} from "./playhead.js";
import { Presentation } from "./presentation.js";
import { unpack } from "./scene.js";
import { saveFile } from "./share.js";
import { listenForShortcuts } from "./shortcuts.js";
import { Stage } from "./stage.js";

/** @typedef {import("./language.js").Language} Language */
/** @typedef {import("./scene.js").Scene} Scene */

/** The key of the deck that the server sends in place of a lesson whose file has a mistake. */
const BROKEN_LESSON_KEY = "mistake";

/** Holds the deck and the viewer's position in it, and keeps the parts of the screen in step. */
export class Player {
  /**
   * @param {Deck} deck the first deck, which is not shown until it is passed to `load`
   * @param {import("./settings.js").Settings | null} settings the page's settings and its
   *   requests to the server; null in a handout
   * @param {() => string} css returns the player's styles, which a saved PNG needs
   */
  constructor(deck, settings, css) {
    /** @type {Deck & import("./playhead.js").Playable} Its key is empty until a deck is open. */
    this.deck = { ...deck, key: "", data: {} };
    this.settings = settings;
    this.css = css;
    this.state = startOf(this.deck);
    /** @type {Map<string, Scene>} The open deck's scenes, unpacked, by id. */
    this.scenes = new Map();
    /** Counts the decks that began to unpack, so that a slow one cannot replace a newer one. */
    this.loadCount = 0;
    /** @type {LanguageChoice | null} Null until a deck is open. */
    this.language = null;
    /** Whether the notices outlast the server's next answer, which the viewer did not ask for. */
    this.keepsNotices = false;
    /** Aborting this removes the player's listeners and stops its timers. */
    this.lifetime = new AbortController();
    /** @type {Send | null} Sends changed settings to the server. Null in a handout. */
    this.send = settings ? (change) => this.request(settings, change) : null;

    this.autoplay = new Autoplay(this);
    this.presentation = new Presentation(this);
    this.links = new Links(this);
    this.notices = new Notices();
    /** @type {Editor | null} Only the Your kernel page has an editor. */
    this.editor = null;
    if (deck.editor && this.send) {
      this.editor = new Editor(
        this.send,
        () => this.draw(),
        (sentence) => this.notices.add(sentence),
      );
    }
    this.header = new Header(this.send, (swap) => this.setSwap(swap));
    this.stage = new Stage(
      this.send,
      (change) => this.change(change),
      (language) => this.setLanguage(language),
    );
    if (this.editor) this.stage.code.attach(this.editor);
    this.footer = new Footer(this);
    this.narration = new Narration();
    // "waiting" lasts until the server answers, and "unopened" hides all until a deck is open.
    this.root = div(
      "deck waiting unopened",
      this.header.root,
      this.header.tabs,
      this.notices.root,
      this.narration.slideText,
      this.stage.root,
      this.narration.caption,
      this.footer.root,
    );
    this.listen();
  }

  /** Starts to follow the keyboard, clicks outside menus, and changes of size. */
  listen() {
    const { signal } = this.lifetime;
    listenForShortcuts(this);
    this.presentation.listen(signal);
    document.addEventListener("pointerdown", (event) => this.closeMenus(event.composedPath()), {
      signal,
    });
    const sizeObserver = new ResizeObserver(() => {
      // Streamlit removes a component without telling it, but the removal counts as a resize.
      if (this.root.isConnected) this.draw();
      else this.lifetime.abort();
    });
    sizeObserver.observe(this.stage.picture.root);
    sizeObserver.observe(this.stage.gpu.root);
    sizeObserver.observe(this.root);
    signal.onabort = () => {
      sizeObserver.disconnect();
      this.autoplay.cancelTimer();
      this.links.cancelAddressUpdate();
    };
  }

  /** @param {EventTarget[]} except elements to leave open, if they are menus */
  closeMenus(except) {
    for (const menu of this.root.querySelectorAll("details")) {
      if (!except.includes(menu)) menu.open = false;
    }
  }

  /** Whether the server has yet to answer the latest request. */
  get isWaiting() {
    return this.settings?.isWaiting ?? false;
  }

  /** Whether the timeline runs over slides, and not over the frames of the only slide. */
  get hasManySlides() {
    return this.deck.slides.length > 1;
  }

  get slide() {
    return this.deck.slides[this.state.slide];
  }

  /** The scene that is on the screen, or null if the slide has no animation. */
  get scene() {
    return this.scenes.get(variantOf(this.deck, this.state)?.scene ?? "") ?? null;
  }

  /**
   * Sends a change to the server, preceded by the editor's text if the server has not seen it.
   * @param {import("./settings.js").Settings} settings
   * @param {Params} change
   */
  request(settings, change) {
    const unsent = this.editor?.takeUnsent();
    if (unsent?.text !== undefined) settings.send(unsent);
    if (change.example) {
      // An example should come in the language that is on the screen.
      settings.send({ ...change, language: this.stage.code.language });
    } else {
      settings.send(change);
    }
    this.root.classList.add("waiting");
  }

  /**
   * Shows a deck that has just arrived, unless it answers an outdated request.
   * @param {Deck} incoming
   */
  async load(incoming) {
    const { settings, editor } = this;
    // A deck may also arrive unasked, with new timings from the GPU. Accepting a deck ends the
    // wait, so this must be read first.
    const isAnswer = !this.deck.key || this.isWaiting;
    const deck = settings ? this.accept(settings, incoming) : incoming;
    if (!deck) return;
    if (isAnswer) this.deliverAnswer(deck);
    editor?.show(deck);
    const dialogShowsNotices = this.header.setDeck(deck, editor?.tools);
    if (dialogShowsNotices) this.notices.show([]);

    this.loadCount += 1;
    const loadNumber = this.loadCount;
    // With no new scene nothing is awaited, so the deck opens before any other event is handled.
    const scenes = new Map();
    for (const [id, packed] of Object.entries(deck.scenes)) {
      const scene = this.scenes.get(id) ?? (await unpack(packed));
      scenes.set(id, scene);
    }
    if (loadNumber === this.loadCount) this.open(deck, scenes);
  }

  /**
   * Has the settings check a deck against the latest request. With the first deck they also get
   * any text that the editor restored from an earlier visit, which the server may not have.
   * @param {import("./settings.js").Settings} settings
   * @param {Deck} deck
   * @returns {Deck | null} the deck to show, or null if a newer one is on its way
   */
  accept(settings, deck) {
    const isFirstDeck = !settings.request;
    const draft = isFirstDeck && this.editor ? this.editor.takeUnsent() : {};
    return settings.receive(deck, draft);
  }

  /**
   * Does what must happen only once for each request: saves its download and shows its notices.
   * @param {Deck} deck
   */
  deliverAnswer({ file, notices }) {
    // A handout that is downloaded for embedding must have the name that the embedding HTML uses.
    if (file) saveFile({ ...file, name: this.links.embeddedFileName || file.name });
    this.links.embeddedFileName = "";
    const earlier = this.keepsNotices ? this.notices.sentences : [];
    this.notices.show([...new Set([...earlier, ...notices])]);
    this.keepsNotices = false;
  }

  /**
   * Puts a deck on the screen. The viewer keeps their position if the deck's key is unchanged.
   * @param {Deck} deck
   * @param {Map<string, Scene>} scenes the deck's scenes, unpacked, by id
   */
  open(deck, scenes) {
    const hasNewScene = [...scenes.keys()].some((id) => !this.scenes.has(id));
    const hasNewKey = deck.key !== this.deck.key;
    const isFirstDeck = !this.deck.key;
    const wasAtResult = !hasNewKey && this.scene?.frames[this.state.frame].phase === "result";
    this.scenes = scenes;
    this.deck = {
      ...deck,
      data: Object.fromEntries([...scenes].map(([id, { data }]) => [id, data])),
    };

    if (hasNewScene) this.state.finding = null;
    if (hasNewKey) this.state = startOf(this.deck);
    this.language ??= new LanguageChoice(deck.start.language, this.slide);
    if (deck.followSwap && !this.isWaiting) this.state.swap = deck.slides[0].swap;
    if (wasAtResult) this.state.frame = Infinity; // which is clamped to the new last frame
    this.state = clampToDeck(this.deck, this.state);
    const isLesson = Boolean(deck.title);
    const linkGivesPosition = hasNewKey && Boolean(deck.start.frame || this.state.finding);
    if (hasNewScene && !isLesson && !linkGivesPosition) this.selectFirstError();

    // A request for a download includes the viewer's position, so that a handout can open there.
    this.footer.setDeck(deck, ({ set }) => this.send?.({ ...this.links.viewParams(), ...set }));
    this.root.classList.remove("unopened");
    this.root.classList.toggle("waiting", this.isWaiting);
    unshrink(this.root);
    this.draw({ animate: hasNewScene });
    if (isFirstDeck) this.translateExample(this.language.preferred);
  }

  /** Moves to the frame and the thread of the scene's first error, if the kernel has one. */
  selectFirstError() {
    const error = this.scene?.data.findings.find(({ severity }) => severity === "error");
    if (!error) return;
    Object.assign(this.state, { finding: error, frame: error.frame, thread: error.thread });
  }

  /**
   * Asks for the editor's unedited example again, if it did not arrive in the viewer's language.
   * That can happen because only the browser knows which language the viewer prefers.
   * @param {Language} language
   */
  translateExample(language) {
    const { controls, editor } = this.deck;
    // The picker is the list of examples. It has a value only while an example is chosen.
    const isExample = controls.some(({ name, value }) => name === editor?.picker && value);
    if (!isExample || this.editor?.edited || language === this.stage.code.language) return;
    this.keepsNotices = true;
    this.send?.({ translate: language });
  }

  /** Returns a label for each position on the timeline: slide numbers, or the frames' names. */
  timelineLabels() {
    if (this.hasManySlides) return this.deck.slides.map((_, index) => String(index + 1));
    const labels = framesOf(this.deck, this.state).map((frame) => frame.label);
    // A lesson (a deck with a title) of one still slide needs step buttons, to reveal its answer.
    if (!labels.length && this.deck.title) return ["1"];
    return labels;
  }

  /**
   * Brings the screen, the browser tab's storage and the address bar up to date with the state.
   * @param {{animate?: boolean}} [options] without `animate`, the frame's end is shown at once
   * @returns {void}
   */
  draw({ animate = false } = {}) {
    if (!this.deck.key) return;
    const { deck, state, slide } = this;
    if (this.language && !this.editor) this.stage.code.language = this.language.shownOn(slide);
    this.setLayoutClasses();
    this.header.show(slide, state.swap);
    this.header.showChapter(deck.chapters, state.slide, (firstSlide) => this.seek(firstSlide));
    this.narration.showSlideText(slide, state);
    this.footer.showPosition();
    this.drawStage(animate ? this.footer.speed : 0);
    this.clearPickerIfEdited();
    const hasShrunk = shrink(this.root); // the font gets a step smaller if any part overflows
    if (hasShrunk) {
      this.draw({ animate });
      return;
    }
    // While a lesson's file is being mended, the remembered position in the lesson must survive.
    if (deck.key !== BROKEN_LESSON_KEY) this.settings?.save(deck, playheadOf(deck, state));
    this.links.scheduleAddressUpdate();
  }

  /** Tells the style sheets what kind of deck and slide is shown. */
  setLayoutClasses() {
    const { deck, slide } = this;
    const isLesson = Boolean(deck.title);
    const hasContent = slide.variants.length > 0 || Boolean(slide.notice || slide.svg);
    this.root.classList.toggle("lesson", isLesson);
    this.root.classList.toggle("editing", Boolean(deck.editor));
    // A bare player has only its controls, and Streamlit draws the rest of the page.
    this.root.classList.toggle("bare", !hasContent && !isLesson);
  }

  /**
   * Draws the picture, the code and their caption, leaving out whatever would answer a question.
   * @param {number} speed of the frame's animation, or 0 to show its end at once
   */
  drawStage(speed) {
    const { deck, state, slide, scene } = this;
    const asking = isAsking(slide, state);
    const visibleState = asking ? { ...state, finding: null, quiet: true } : state;
    let caption = this.stage.show(slide, variantOf(deck, state), scene, visibleState, speed);
    // A handout has no server to answer a click.
    if (this.send && slide.invitation) caption += ` ${slide.invitation}`;
    this.narration.showCaption(asking ? "" : caption);
  }

  /** Once an example has been edited, the list of examples no longer names it as the one shown. */
  clearPickerIfEdited() {
    if (!this.editor?.edited || this.isWaiting) return;
    const picker = this.header.field(this.deck.editor?.picker ?? "");
    if (picker) picker.value = "";
  }

  /**
   * Moves to another state and draws it.
   * @param {State | null} state null, which stands for a step past either end, does nothing
   */
  goTo(state) {
    if (!state) return;
    const isOtherSlide = state.slide !== this.state.slide;
    const hasMoved =
      isOtherSlide || state.frame !== this.state.frame || state.swap !== this.state.swap;
    if (hasMoved) this.stage.hover = null;
    if (isOtherSlide) unshrink(this.root);
    this.state = clampToDeck(this.deck, state);
    this.draw({ animate: hasMoved });
  }

  /** @param {Partial<State>} change */
  change(change) {
    this.goTo({ ...this.state, ...change });
  }

  /**
   * Pauses and takes one step. Past either end, asks the server for the neighbouring deck, if any.
   * @param {Direction} direction
   */
  move(direction) {
    this.autoplay.pause();
    const next = step(this.deck, this.state, direction);
    const neighbour = direction > 0 ? this.deck.after : this.deck.before;
    if (next) this.goTo(next);
    else if (neighbour && !this.isWaiting) this.send?.(neighbour);
  }

  /** @param {number} position on the timeline: the index of a slide, or of a frame */
  seek(position) {
    if (this.hasManySlides) this.goTo(enterSlide(this.deck, position));
    else this.change({ frame: position, finding: null });
  }

  /** @param {boolean} swap whether to show the kernel with its thread mapping swapped */
  setSwap(swap) {
    if (this.slide.variants.length < 2) return;
    this.change({ swap });
    if (this.deck.followSwap) this.send?.({ swap: String(swap) });
  }

  /**
   * Shows the kernel in another language. A built-in kernel's scene has both listings, but the
   * editor's text must be translated by the server.
   * @param {Language} language
   */
  setLanguage(language) {
    this.language?.switchTo(language);
    if (!this.editor) {
      unshrink(this.root);
      this.draw();
    } else if (language !== this.stage.code.language || this.isWaiting) {
      // While waiting, the text on the screen may be about to change to the other language.
      this.send?.({ translate: language });
    }
  }
}
