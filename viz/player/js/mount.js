// The two ways in: as a Streamlit component, and as a handout.

import { Player } from "./player.js";

/** @param {ParentNode} owner */
const stylesOf = (owner) =>
  [...owner.querySelectorAll("style")].map((style) => style.textContent).join("\n");

/**
 * Streamlit calls this again on every change of data or theme, with no clean-up in between.
 * @param {{data: {json: string}, parentElement: ShadowRoot & {player?: Player, send?: Send},
 *   setTriggerValue: (name: string, value: Params) => void}} component
 */
export function mountComponent({ data, parentElement: parent, setTriggerValue }) {
  /** @type {Deck} */
  const deck = JSON.parse(data.json);
  parent.send = (changes) => setTriggerValue("set", changes);
  if (!parent.player || parent.player.life.signal.aborted) {
    parent.player?.root.remove();
    parent.player = new Player(
      deck,
      (changes) => parent.send?.(changes),
      () => stylesOf(parent),
    );
    parent.append(parent.player.root);
    parent.player.setPresenting(
      document.documentElement.classList.contains("tilescope-presenting"),
    );
  }
  const { root } = parent.player;
  const [red] = getComputedStyle(parent.host).color.match(/\d+/g) ?? [0];
  root.classList.toggle("dark", Number(red) > 128); // light text means the dark theme
  parent.player.load(deck);
}

/** @param {Deck} deck */
export function mountHandout(deck) {
  const start = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const numbers = ["slide", "frame", "thread"].every((name) => /^\d*$/.test(start[name] ?? ""));
  const player = new Player(
    { ...deck, start: numbers ? { ...deck.start, ...start } : {} },
    null,
    () => stylesOf(document),
  );
  player.root.classList.add("handout");
  player.root.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
  document.querySelector("main")?.append(player.root);
  player.load(deck);
}
