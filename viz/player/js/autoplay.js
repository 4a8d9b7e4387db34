// The Play button's timer, which steps through the deck: the page's slides and their frames.
// `player.state` is the viewer's position in the deck.
// `player.scene` is the current slide's animation, if it has one. A lesson has many slides.

import { FORWARDS, stateAfterStep } from "./playhead.js";

/** How long a frame stays on the screen at normal speed. */
const FRAME_MS = 1300;
/**
 * How long a frame stays if it has more to take in: a lesson's, or one that shows memory's layout.
 */
const SLOW_FRAME_MS = 3 * FRAME_MS;

/** Starts and stops automatic stepping for one player. */
export class Autoplay {
  /** @param {import("./player.js").Player} player */
  constructor(player) {
    this.player = player;
    /** The id of the timer for the next step, or 0 while paused. */
    this.timer = 0;
  }

  toggle() {
    if (this.timer) this.pause();
    else this.play();
  }

  /** Plays from the current position, or from the start if the deck is at its end. */
  play() {
    const { player } = this;
    player.footer.showPlaying({ isPlaying: true });
    const isAtEnd = !stateAfterStep(player.deck, player.state, FORWARDS);
    if (isAtEnd) player.seek(0);
    this.advance();
  }

  pause() {
    this.cancelTimer();
    this.player.footer.showPlaying({ isPlaying: false });
  }

  cancelTimer() {
    clearTimeout(this.timer);
    this.timer = 0;
  }

  /** Takes a step and schedules the next. It pauses before revealing a lesson question's answer. */
  advance() {
    const { player } = this;
    const next = stateAfterStep(player.deck, player.state, FORWARDS);
    const wouldRevealAnswer = next?.revealed; // whether the next state shows the answer
    if (!next || wouldRevealAnswer) {
      this.pause();
      return;
    }
    player.goTo(next);
    const showsMemoryLayout = player.scene?.frames[next.frame].phase === "memory";
    const isSlow = player.hasManySlides || showsMemoryLayout;
    const delay = (isSlow ? SLOW_FRAME_MS : FRAME_MS) / player.footer.speed;
    this.timer = window.setTimeout(() => this.advance(), delay);
  }
}
