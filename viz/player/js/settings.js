// What a person typed or chose is theirs, and this is where it lives.
//
// A request is the last good settings and every change since, in order. The page is a function of
// it, so sending one again is always safe, and an answer to any but the latest is ignored.

import { recall, remember } from "./memory.js";

/** @typedef {{serial: string, kept: Params, changes: Params[]}} Asking */

const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (
  performance.getEntriesByType("navigation")
);

/** @param {Params} a @param {Params} b */
const alike = (a, b) => Object.keys({ ...a, ...b }).every((name) => a[name] === b[name]);

export class Settings {
  /** @param {(request: Asking) => void} toServer */
  constructor(toServer) {
    this.toServer = toServer;
    /** @type {Asking | null} */
    this.request = null;
    /** @type {Params} */
    this.kept = {};
    /** @type {Params | null} where the viewer left this page, until it is shown again */
    this.playhead = null;
    this.waiting = false;
  }

  /** @param {Params} change */
  send(change) {
    const earlier = this.waiting ? (this.request?.changes ?? []) : [];
    const serial = Math.random().toString(36).slice(2);
    this.request = { serial, kept: this.kept, changes: [...earlier, change] };
    this.resend();
  }

  resend() {
    this.waiting = true;
    if (this.request) this.toServer(this.request);
  }

  /**
   * @param {Deck} deck @param {Params} draft what was typed, but may never have been sent
   * @returns {Deck | null} what to show, or null if a better answer is on its way
   */
  receive(deck, draft) {
    if (!this.request) this.arrive(deck, draft);
    if (deck.serial !== this.request?.serial) {
      if (!this.waiting) this.resend(); // the server has lost the request
      return null;
    }
    this.kept = deck.serial ? deck.kept : { ...this.kept, ...deck.kept };
    const answer = this.playhead ? { ...deck, start: this.playhead, notices: [] } : deck;
    this.waiting = false;
    this.playhead = null;
    return answer;
  }

  /** A link says what to show. After the menu or a reload, the memory does. @param {Deck} deck @param {Params} draft */
  arrive(deck, draft) {
    /** @type {import("./memory.js").Memory | null} */
    const memory = recall(deck.page);
    this.request = { serial: deck.serial, kept: deck.kept, changes: [] };
    this.kept = memory?.kept ?? {};
    if (!memory || (deck.linked && arrival?.type !== "reload")) return;
    this.playhead = memory.playhead;
    if (!alike({ ...this.kept, ...draft }, deck.kept)) this.send(draft);
  }

  /** @param {Deck} deck @param {Params} playhead */
  save({ page, params }, playhead) {
    remember(page, { kept: this.kept, params, playhead });
  }
}
