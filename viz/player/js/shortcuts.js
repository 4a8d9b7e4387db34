// What each key does in the player, and the table that tells the viewer so.
// A presenter's clicker counts as a keyboard: it sends PageUp and PageDown, or the arrows.

import { el } from "./dom.js";
import { listenForKeys, NOT_HANDLED } from "./keys.js";
import { skip } from "./playhead.js";

/** How much of the launch the picture shows, in the order in which the Z key cycles. */
const ZOOMS = ["all", "block", "warp", "thread"];

/** @type {Direction} */
const FORWARD = 1;
/** @type {Direction} */
const BACK = -1;

/** The table's rows: the keys, and what they do. */
const HELP = [
  ["→  PageDown", "Next frame, answer or slide"],
  ["←  PageUp", "Back"],
  ["Shift + → ←", "Next or last phase; in a lesson, slide"],
  ["Home  End", "First or last frame"],
  ["Space", "Play or pause"],
  ["S", "Swap the mapping"],
  ["L", "Language: Numba or CUDA C"],
  ["Z", "Zoom: all, block, warp, thread"],
  ["F", "Present in full screen; Esc leaves"],
  ["?", "This list"],
];

export function shortcutTable() {
  const rows = HELP.map(([keys, effect]) =>
    el("tr", {}, el("th", { className: "mono" }, keys), el("td", {}, effect)),
  );
  return el("table", {}, ...rows);
}

/**
 * Binds the keys to a player, for as long as the player lives.
 * @param {import("./player.js").Player} player
 */
export function listenForShortcuts(player) {
  /**
   * Wraps an action so that, with nothing to play, its key scrolls the page as usual. The footer's
   * `transport`, its playback controls, is hidden then.
   * @param {() => void} action
   */
  const ifPlayable = (action) => () => (player.footer.transport.hidden ? NOT_HANDLED : action());
  const forward = ifPlayable(() => player.move(FORWARD));
  const back = ifPlayable(() => player.move(BACK));
  const undo = () => (player.editor ? player.editor.undo() : NOT_HANDLED);
  const redo = () => (player.editor ? player.editor.redo() : NOT_HANDLED);
  const nextZoom = () => ZOOMS[(ZOOMS.indexOf(player.state.zoom) + 1) % ZOOMS.length];

  const actions = {
    ArrowRight: forward,
    PageDown: forward,
    ArrowLeft: back,
    PageUp: back,
    "Shift+ArrowRight": ifPlayable(() => player.goTo(skip(player.deck, player.state, FORWARD))),
    "Shift+ArrowLeft": ifPlayable(() => player.goTo(skip(player.deck, player.state, BACK))),
    Home: ifPlayable(() => player.seek(0)),
    End: ifPlayable(() => player.seek(player.timelineLabels().length - 1)),
    " ": ifPlayable(() => player.autoplay.toggle()),
    s: () => player.setSwap(!player.state.swap),
    l: () => player.setLanguage(player.stage.code.language === "c" ? "numba" : "c"),
    z: () => player.change({ zoom: nextZoom() }),
    f: () => player.presentation.toggle(),
    // A clicker's start button sends F5. Outside a lesson, F5 reloads the page as usual.
    F5: () => (player.hasManySlides ? player.presentation.toggle() : NOT_HANDLED),
    "Ctrl+z": undo,
    "Ctrl+y": redo,
    "Ctrl+Shift+z": redo,
    "?": () => player.footer.showShortcuts(),
    Escape: () => {
      if (!player.root.querySelector("dialog[open]")) player.presentation.leave();
      player.closeMenus([]);
      return NOT_HANDLED; // so that the browser still closes a dialog
    },
  };
  listenForKeys(actions, player.lifetime.signal);
}
