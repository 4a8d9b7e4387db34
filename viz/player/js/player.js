// Puts the parts together. A page is a deck of one slide; a lesson or a handout is just a deck.

import { div, el, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { shrink, unshrink } from "./fit.js";
import { Footer } from "./footer.js";
import { Header } from "./header.js";
import { listenForKeys } from "./keys.js";
import { LanguageChoice } from "./language.js";
import { Notices } from "./notices.js";
import { enter, framesOf, leap, playheadOf, settle, startOf, step, variantOf } from "./playhead.js";
import { unpack } from "./scene.js";
import { embedSnippet, packText, saveFile, savePng } from "./share.js";
import { Stage } from "./stage.js";

const FRAME_MS = 1300;
const LONG = 260; // characters of a slide's words, which then need more than two lines
const ZOOMS = ["all", "block", "warp", "thread"];

export class Player {
  /**
   * @param {Deck} deck @param {import("./settings.js").Settings | null} settings null in a handout
   * @param {() => string} css
   */
  constructor(deck, settings, css) {
    /** @type {Deck & import("./playhead.js").Playable} with no key until one has been shown */
    this.deck = { ...deck, key: "", data: {} };
    this.settings = settings;
    this.css = css;
    this.state = startOf(this.deck);
    /** @type {Map<string, import("./scene.js").Scene>} */
    this.scenes = new Map();
    this.timer = this.linkTimer = this.loads = 0;
    this.path = location.pathname;
    this.embedded = ""; // the name for the handout that is on its way
    /** @type {LanguageChoice | null} null until a deck has been shown */
    this.language = null;
    this.keepsNotices = false; // through the answer to a request that the viewer did not make
    /** @type {Send | null} Any change also runs the text as it stands. */
    this.send =
      settings &&
      ((change) => {
        const unsent = this.editor?.unsent();
        if (unsent?.text !== undefined) settings.send(unsent);
        // An example comes in the language that is on the screen.
        settings.send(change.example ? { ...change, language: this.stage.code.language } : change);
        this.root.classList.add("waiting");
      });
    this.notices = new Notices();
    /** @type {Editor | null} */
    this.editor =
      deck.editor && this.send
        ? new Editor(
            this.send,
            () => this.draw(0),
            (words) => this.notices.add(words),
          )
        : null;
    this.header = new Header(this.send, (swap) => this.setSwap(swap));
    this.stage = new Stage(
      this.send,
      (change) => this.change(change),
      (language) => this.setLanguage(language),
    );
    if (this.editor) this.stage.code.attach(this.editor);
    this.footer = new Footer(this);
    this.say = el("p", { className: "say", "aria-live": "polite" });
    this.caption = el("p", { className: "caption", "aria-live": "polite" });
    this.root = div(
      "deck waiting unopened",
      this.header.root,
      this.header.tabs,
      this.notices.root,
      this.say,
      this.stage.root,
      this.caption,
      this.footer.root,
    );
    this.life = new AbortController();
    this.listen();
  }

  listen() {
    const { signal } = this.life;
    // With nothing to play, these keys scroll the page as usual.
    const playing = (/** @type {() => void} */ act) => () => !this.footer.transport.hidden && act();
    const [next, back] = [1, -1].map((way) => playing(() => this.move(way)));
    const [undo, redo] = [-1, 1].map((way) => () => !!this.editor && this.editor.travel(way));
    listenForKeys(
      {
        ArrowRight: next,
        PageDown: next,
        ArrowLeft: back,
        PageUp: back,
        ShiftArrowRight: playing(() => this.go(leap(this.deck, this.state, 1))),
        ShiftArrowLeft: playing(() => this.go(leap(this.deck, this.state, -1))),
        Home: playing(() => this.seek(0)),
        End: playing(() => this.seek(this.stops().length - 1)),
        " ": playing(() => this.setPlaying(!this.timer)),
        s: () => this.setSwap(!this.state.swap),
        l: () => this.setLanguage(this.stage.code.language === "c" ? "numba" : "c"),
        z: () => this.change({ zoom: ZOOMS[(ZOOMS.indexOf(this.state.zoom) + 1) % ZOOMS.length] }),
        f: () => this.present(),
        F5: () => (this.deck.slides.length > 1 ? this.present() : false), // a clicker's start button
        Ctrlz: undo,
        Ctrly: redo,
        CtrlShiftz: redo,
        "?": () => this.footer.showKeys(),
        Escape: () => {
          if (!this.root.querySelector("dialog[open]")) this.setPresenting(false);
          this.closeMenus([]);
          return false;
        },
      },
      signal,
    );
    document.addEventListener(
      "fullscreenchange",
      () => this.setPresenting(!!document.fullscreenElement),
      { signal },
    );
    addEventListener("resize", () => this.fitPage(), { signal });
    document.addEventListener("pointerdown", (event) => this.closeMenus(event.composedPath()), {
      signal,
    });
    const resized = new ResizeObserver(() =>
      this.root.isConnected ? this.draw(0) : this.life.abort(),
    );
    resized.observe(this.stage.picture.root);
    resized.observe(this.stage.gpu.root);
    resized.observe(this.root);
    signal.onabort = () => {
      resized.disconnect();
      clearTimeout(this.timer);
      clearTimeout(this.linkTimer);
    };
  }

  /** @param {EventTarget[]} except */
  closeMenus(except) {
    for (const menu of this.root.querySelectorAll("details")) menu.open &&= except.includes(menu);
  }

  /** @param {Deck} offered */
  async load(offered) {
    const { settings, editor } = this;
    const isAnswer = !this.deck.key || !!settings?.waiting; // and not just news from the GPU
    const draft = settings?.request ? {} : editor?.unsent();
    const deck = settings ? settings.receive(offered, draft ?? {}) : offered;
    if (!deck) return;
    if (isAnswer) {
      if (deck.file) saveFile({ ...deck.file, name: this.embedded || deck.file.name });
      this.embedded = "";
      const kept = this.keepsNotices ? this.notices.sentences : [];
      this.notices.show([...new Set([...kept, ...deck.notices])]);
      this.keepsNotices = false;
    }
    editor?.show(deck);
    if (this.header.setDeck(deck, editor?.tools)) this.notices.show([]);
    const turn = ++this.loads;
    const scenes = new Map();
    for (const [id, packed] of Object.entries(deck.scenes))
      scenes.set(id, this.scenes.get(id) ?? (await unpack(packed)));
    if (turn === this.loads) this.open(deck, scenes);
  }

  /** @param {Deck} deck @param {Map<string, import("./scene.js").Scene>} scenes */
  open(deck, scenes) {
    const changed = [...scenes.keys()].some((id) => !this.scenes.has(id));
    const isNew = deck.key !== this.deck.key;
    const isFirst = !this.deck.key;
    const wasAtEnd = !isNew && this.scene()?.frames[this.state.frame].phase === "result";
    this.scenes = scenes;
    this.deck = {
      ...deck,
      data: Object.fromEntries([...scenes].map(([id, { data }]) => [id, data])),
    };
    if (changed) this.state.finding = null;
    if (isNew) this.state = startOf(this.deck);
    this.language ??= new LanguageChoice(deck.start.language, deck.slides[this.state.slide]);
    if (deck.followSwap && !this.settings?.waiting) this.state.swap = deck.slides[0].swap;
    if (wasAtEnd) this.state.frame = Infinity;
    this.state = settle(this.deck, this.state);
    const error = this.scene()?.data.findings.find(({ severity }) => severity === "error");
    if (changed && error && !deck.title && !(isNew && (deck.start.frame || this.state.finding))) {
      Object.assign(this.state, { finding: error, frame: error.frame, thread: error.thread });
    }
    this.footer.setDeck(deck, ({ set }) => this.send?.({ ...this.playhead(), ...set }));
    this.root.classList.remove("unopened");
    this.root.classList.toggle("waiting", !!this.settings?.waiting);
    unshrink(this.root);
    this.draw(changed ? 1 : 0);
    if (isFirst) this.translateExample(this.language.preferred);
  }

  /** Only the browser knows the viewer's language, so an example may arrive in the other. @param {import("./language.js").Language} language */
  translateExample(language) {
    const { controls, editor } = this.deck;
    const isExample = controls.some(({ name, value }) => name === editor?.picker && value);
    if (!isExample || this.editor?.edited || language === this.stage.code.language) return;
    this.keepsNotices = true;
    this.send?.({ translate: language });
  }

  /** The names along the timeline. */
  stops() {
    if (this.deck.slides.length > 1) return this.deck.slides.map((_, n) => String(n + 1));
    const labels = framesOf(this.deck, this.state).map((frame) => frame.label);
    return labels.length || !this.deck.title ? labels : ["1"]; // a prediction needs its click
  }

  scene() {
    return this.scenes.get(variantOf(this.deck, this.state)?.scene ?? "") ?? null;
  }

  /** @param {number} motion 1 to let things move, 0 to show the frame's end at once @returns {void} */
  draw(motion) {
    if (!this.deck.key) return;
    const { deck, state, footer } = this;
    const slide = deck.slides[state.slide];
    const isLesson = deck.slides.length > 1;
    this.root.classList.toggle("lesson", !!deck.title);
    if (this.language && !this.editor) this.stage.code.language = this.language.shownOn(slide);
    this.root.classList.toggle("editing", !!deck.editor);
    this.root.classList.toggle(
      "bare",
      !slide.variants.length && !slide.notice && !deck.title && !slide.svg,
    );
    this.header.show(slide, state.swap);
    this.header.showChapter(deck.chapters, state.slide, (first) => this.seek(first));
    const asking = !!slide.ask && !state.revealed;
    setText(this.say, asking ? slide.ask : state.revealed ? slide.answer : slide.say);
    this.say.classList.toggle("asking", asking);
    this.say.classList.toggle(
      "long",
      slide.say.length + Math.max(slide.ask.length, slide.answer.length) > LONG,
    );
    const stops = this.stops();
    footer.transport.hidden = !stops.length;
    footer.view.hidden = !stops.length || (!isLesson && !this.scene());
    footer.png.hidden = !stops.length && !slide.variants.length;
    if (stops.length) footer.timeline.show(stops, isLesson ? state.slide : state.frame);
    const speed = motion * Number(footer.speed.value);
    const shown = asking ? { ...state, finding: null, quiet: true } : state;
    const said = this.stage.show(slide, variantOf(deck, state), this.scene(), shown, speed);
    const caption = this.send ? said : said.replace(/; click a \w+\.$/, ".");
    setText(this.caption, asking ? "" : caption); // it might give the answer away
    footer.panel.value = state.panel;
    const picker = this.editor?.edited && this.header.field(deck.editor?.picker ?? "");
    if (picker && !this.settings?.waiting) picker.value = "";
    if (shrink(this.root)) return this.draw(motion);
    // A mistake in a lesson file must not lose the place in it.
    if (deck.key !== "mistake") this.settings?.save(deck, playheadOf(deck, state));
    if (window.parent !== window && !this.send) return; // the address is not the viewer's
    clearTimeout(this.linkTimer); // browsers limit how often the address may change
    this.linkTimer = window.setTimeout(async () => {
      const link = await this.link();
      if (location.pathname === this.path) history.replaceState(history.state, "", link);
    }, 200);
  }

  /** The playhead and the viewer's language, as a link has them. @returns {Params} */
  playhead() {
    const playhead = playheadOf(this.deck, this.state);
    // In a link, a slide's own language would be taken for the viewer's, on every slide and page.
    if (this.language?.setBySlide(this.deck.slides[this.state.slide])) return playhead;
    return { ...playhead, language: this.stage.code.language };
  }

  /** Every setting, the playhead, and the text as it stands in the editor. */
  async link() {
    const code = this.editor && { code: await packText(this.editor.text) };
    const all = { ...code, ...this.deck.params, ...this.playhead() };
    const url = new URL(location.href);
    url[this.send ? "search" : "hash"] = new URLSearchParams(all).toString();
    return url.href;
  }

  /** A page's snippet names its handout, which is downloaded with it. */
  async embed() {
    const { key, title, slides, downloads } = this.deck;
    const handout = downloads.find(({ label }) => label.endsWith("(HTML)"));
    const url = new URL(await this.link());
    let address = url.protocol === "file:" ? url.pathname.split("/").at(-1) + url.hash : url.href;
    if (handout) {
      // Two states of one page must not be given one file.
      const mark = [...url.search].reduce((sum, sign) => (31 * sum + sign.charCodeAt(0)) >>> 0, 0);
      this.embedded = `tilescope-${key}-${mark.toString(36)}.html`;
      address = encodeURIComponent(this.embedded);
      this.send?.({ ...this.playhead(), ...handout.set });
    }
    return embedSnippet(address, title || slides[0].title);
  }

  scrollBelow() {
    const { bottom } = this.root.getBoundingClientRect();
    document
      .querySelector("[data-testid=stMain]")
      ?.scrollBy({ top: bottom - 120, behavior: "smooth" });
  }

  /** @param {State | null} state */
  go(state) {
    if (!state) return;
    const moved = ["frame", "slide", "swap"].some(
      (part) => Reflect.get(state, part) !== Reflect.get(this.state, part),
    );
    if (moved) this.stage.hover = null;
    if (state.slide !== this.state.slide) unshrink(this.root);
    this.state = settle(this.deck, state);
    this.draw(Number(moved));
  }

  /** @param {Partial<State>} change */
  change(change) {
    this.go({ ...this.state, ...change });
  }

  /** @param {number} way */
  move(way) {
    this.setPlaying(false);
    const next = step(this.deck, this.state, way);
    const onwards = way > 0 ? this.deck.after : this.deck.before;
    if (next) this.go(next);
    else if (onwards && !this.settings?.waiting) this.send?.(onwards);
  }

  /** @param {number} position */
  seek(position) {
    if (this.deck.slides.length > 1) this.go(enter(this.deck, position));
    else this.change({ frame: position, finding: null });
  }

  /** @param {boolean} swap */
  setSwap(swap) {
    if (this.deck.slides[this.state.slide].variants.length < 2) return;
    this.change({ swap });
    if (this.deck.followSwap) this.send?.({ swap: String(swap) });
  }

  /** @param {import("./language.js").Language} language */
  setLanguage(language) {
    this.language?.switchTo(language);
    if (this.editor) {
      if (language !== this.stage.code.language || this.settings?.waiting)
        this.send?.({ translate: language });
      return;
    }
    unshrink(this.root);
    this.draw(0);
  }

  /** @param {boolean} playing */
  setPlaying(playing) {
    clearTimeout(this.timer);
    this.timer = 0;
    this.footer.play.classList.toggle("pause", playing);
    this.footer.play.ariaLabel = this.footer.play.title = playing ? "Pause" : "Play";
    if (!playing) return;
    const tick = () => {
      const next = step(this.deck, this.state, 1);
      if (!next || next.revealed) return this.setPlaying(false); // a question waits for the room
      this.go(next);
      const slow =
        this.deck.slides.length > 1 || this.scene()?.frames[next.frame].phase === "memory";
      this.timer = window.setTimeout(
        tick,
        (FRAME_MS * (slow ? 3 : 1)) / Number(this.footer.speed.value),
      );
    };
    if (!step(this.deck, this.state, 1)) this.seek(0);
    tick();
  }

  present() {
    const on = !this.root.classList.contains("presenting");
    this.setPresenting(on);
    // Where full screen is refused, as on an iPhone, the player still fills the window.
    if (on) document.documentElement.requestFullscreen?.().catch(() => {});
    else if (document.fullscreenElement) document.exitFullscreen();
  }

  /** @param {boolean} on */
  setPresenting(on) {
    this.root.classList.toggle("presenting", on);
    document.documentElement.classList.toggle("tilescope-presenting", on);
    this.fitPage();
  }

  /** How much page.css must scale a page that is not inside the player, to fill the screen. */
  fitPage() {
    unshrink(this.root);
    this.root.classList.toggle("wide", innerWidth > innerHeight);
    const zoom = Math.min(innerWidth / 1280, innerHeight / 700);
    document.documentElement.style.setProperty("--present-zoom", String(zoom));
    this.draw(0);
  }

  savePng() {
    return savePng(this.root, this.css(), () => this.fitPage());
  }
}
