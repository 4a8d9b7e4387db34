// Present mode, in which the player fills the screen for a projector.

import { resetFontSize } from "./fit.js";

/**
 * The class that the document has in Present mode. A change of page replaces the player but not the
 * document, so the new player can tell that it should go on presenting.
 */
const DOCUMENT_CLASS = "tilescope-presenting";

// What Streamlit draws outside the player is designed for a window of this size, in pixels. In
// Present mode it is zoomed by the ratio of the real window to this one.
const PAGE_WIDTH = 1280;
const PAGE_HEIGHT = 700;

/** Switches a player into and out of Present mode. */
export class Presentation {
  /** @param {import("./player.js").Player} player */
  constructor(player) {
    this.player = player;
  }

  /**
   * Follows the window's size, and the browser's own ways into and out of full screen.
   * @param {AbortSignal} signal ends the listening
   */
  listen(signal) {
    const onFullScreenChange = () => this.setActive(Boolean(document.fullscreenElement));
    document.addEventListener("fullscreenchange", onFullScreenChange, { signal });
    addEventListener("resize", () => this.fitToWindow(), { signal });
  }

  /** Enters or leaves Present mode, and full screen with it. */
  toggle() {
    const isEntering = !this.player.root.classList.contains("presenting");
    this.setActive(isEntering);
    // Where full screen is refused, as on an iPhone, the player still fills the window.
    if (isEntering) document.documentElement.requestFullscreen?.().catch(() => {});
    else if (document.fullscreenElement) document.exitFullscreen();
  }

  /** Returns to the ordinary layout. The browser leaves full screen by itself on Escape. */
  leave() {
    this.setActive(false);
  }

  /** Puts a new player in Present mode if the player that it replaces was presenting. */
  resumeFromPreviousPage() {
    this.setActive(document.documentElement.classList.contains(DOCUMENT_CLASS));
  }

  /** @param {boolean} isActive */
  setActive(isActive) {
    this.player.root.classList.toggle("presenting", isActive);
    document.documentElement.classList.toggle(DOCUMENT_CLASS, isActive);
    this.fitToWindow();
  }

  /**
   * Redraws the player for the window's size. Also sets the zoom at which the content outside the
   * player, such as a Streamlit chart, fills the screen in Present mode.
   */
  fitToWindow() {
    const { player } = this;
    resetFontSize(player.root); // drawing shrinks the font again if need be
    player.root.classList.toggle("landscape", innerWidth > innerHeight);
    const zoom = Math.min(innerWidth / PAGE_WIDTH, innerHeight / PAGE_HEIGHT);
    document.documentElement.style.setProperty("--present-zoom", String(zoom));
    player.draw();
  }
}
