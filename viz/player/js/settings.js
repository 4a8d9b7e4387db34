// What a person typed or chose is theirs, and this is where it lives.
//
// A request is the last good settings and every change since, in order. The page is a function of
// it, so sending one again is always safe, and an answer to any but the latest is ignored.

import { recall, remember, unanswered } from "./memory.js";

/** @typedef {{serial: string, kept: Params, changes: Params[]}} Asking */

const token = () => Math.random().toString(36).slice(2);

/** @param {Params} a @param {Params} b */
const alike = (a, b) => Object.keys({ ...a, ...b }).every((name) => a[name] === b[name]);

/** The deck, starting where the viewer left it. @param {Deck} deck @param {import("./memory.js").Memory} memory @returns {Deck} */
function resumed(deck, { deckKey, playhead }) {
  const start = deck.key === deckKey ? playhead : {}; // a place in one lesson is none in another
  const notices = deck.serial ? deck.notices : []; // those of an address are stale by now
  return { ...deck, start, notices };
}

/** Whether the address is this tab's own, and not a link that was just opened. @param {import("./memory.js").Memory} memory */
function isSameVisit({ visit, address }) {
  if (history.state?.visit === visit) return true;
  // Chromium drops the history's state if a reload starts while the address is being replaced.
  const [load] = /** @type {PerformanceNavigationTiming[]} */ (
    performance.getEntriesByType("navigation")
  );
  return load?.type === "reload" && location.href === address;
}

export class Settings {
  /** @param {(request: Asking) => void} toServer */
  constructor(toServer) {
    this.toServer = toServer;
    /** @type {Asking | null} */
    this.request = null;
    /** @type {Params} */
    this.kept = {};
    /** @type {import("./memory.js").Memory | null} how the viewer left this page, until it is shown again */
    this.left = null;
    this.waiting = false;
    /** @type {Deck | null} the latest that was of use */
    this.deck = null;
    /** @type {Params} in a field, but not yet entered */
    this.typed = {};
    /** Begins when a link is opened, and goes on through reloads, the menu and Back. */
    this.visit = token();
  }

  /** @param {string} name @param {string} text */
  type(name, text) {
    this.typed = { [name]: text };
    this.saveUnanswered();
  }

  /** @param {Params} change */
  send(change) {
    const earlier = this.waiting ? (this.request?.changes ?? []) : [];
    this.request = { serial: token(), kept: this.kept, changes: [...earlier, change] };
    this.typed = {};
    this.resend();
    this.saveUnanswered();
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
    const answer = this.left ? resumed(deck, this.left) : deck;
    this.waiting = false;
    this.left = null;
    this.deck = deck;
    this.saveUnanswered();
    return answer;
  }

  /** A link says what to show. After the menu, a reload or Back, the memory does. @param {Deck} deck @param {Params} draft */
  arrive(deck, draft) {
    /** @type {import("./memory.js").Memory | null} */
    const memory = recall(deck.page);
    this.request = { serial: deck.serial, kept: deck.kept, changes: [] };
    this.kept = memory?.kept ?? {};
    const returning = memory && (!deck.linked || isSameVisit(memory));
    if (returning) this.visit = memory.visit;
    history.replaceState({ ...history.state, visit: this.visit }, "");
    if (!returning) return;
    this.left = memory;
    const changes = unanswered(deck.page);
    if (!changes.length && alike({ ...this.kept, ...draft }, deck.kept)) return;
    this.request = { serial: token(), kept: this.kept, changes: [...changes, draft] };
    this.resend();
  }

  /** Settings only: a download, say, must not happen again on coming back. */
  saveUnanswered() {
    if (!this.deck) return;
    const { page, params } = this.deck;
    const changes = [...((this.waiting && this.request?.changes) || []), this.typed]
      .map((change) => Object.entries(change).filter(([name]) => name in params))
      .filter((pairs) => pairs.length);
    remember(`${page} unanswered`, changes.map(Object.fromEntries));
  }

  /** @param {Deck} deck @param {Params} playhead */
  save({ page, params, key }, playhead) {
    const { kept, visit } = this;
    remember(page, { kept, params, deckKey: key, playhead, visit, address: location.href });
  }
}
