// Where the viewer is, and where each key takes them. No drawing here.

import { clamp, upTo } from "./dom.js";

/** @typedef {Pick<Deck, "slides" | "start"> & {data: Record<string, SceneData>}} Playable */

/** @param {Playable} deck @param {State} state */
export function variantOf(deck, { slide, swap }) {
  const { variants } = deck.slides[slide];
  return variants[swap ? variants.length - 1 : 0];
}

/** @param {Playable} deck @param {State} state */
function sceneDataOf(deck, state) {
  const id = variantOf(deck, state)?.scene;
  return id ? deck.data[id] : null;
}

/** @param {Playable} deck @param {State} state @returns {{label: string, phase?: string}[]} */
export const framesOf = (deck, state) =>
  deck.slides[state.slide].gpu?.waves ?? sceneDataOf(deck, state)?.frames ?? [];

/** The frames that the slide plays. @param {Playable} deck @param {State} state */
function stopsOf(deck, state) {
  return deck.slides[state.slide].frames ?? upTo(framesOf(deck, state).length || 1);
}

/** The first or the last moment of a slide. @param {Playable} deck @param {number} slide @param {boolean} [atEnd] @returns {State} */
export function enter(deck, slide, atEnd = false) {
  const { swap, zoom, panel, ask, start = {} } = deck.slides[slide];
  const state = {
    slide,
    swap,
    zoom,
    panel,
    frame: 0,
    thread: Number(start.thread ?? 0),
    revealed: atEnd && !!ask,
    finding: null,
  };
  const finding = sceneDataOf(deck, state)?.findings[Number(start.finding) - 1] ?? null;
  return { ...state, finding, frame: stopsOf(deck, state).at(atEnd ? -1 : 0) ?? 0 };
}

/** @param {Playable} deck @returns {State} */
export function startOf(deck) {
  const { slide, frame, thread, swap, revealed, zoom, panel, finding } = deck.start;
  const index = Math.max(Number(slide ?? 1) - 1, 0);
  if (index >= deck.slides.length) return enter(deck, deck.slides.length - 1);
  const state = enter(deck, index);
  const selected = sceneDataOf(deck, state)?.findings[Number(finding) - 1];
  return {
    ...state,
    finding: selected ?? state.finding,
    frame: Number(frame ?? selected?.frame ?? state.frame),
    thread: Number(thread ?? selected?.thread ?? state.thread),
    swap: swap ? swap === "true" : state.swap,
    revealed: revealed === "true" && !!deck.slides[state.slide].ask,
    zoom: zoom ?? state.zoom,
    panel: panel ?? state.panel,
  };
}

/** Keeps the playhead inside a deck whose slides or scenes may have changed. @param {Playable} deck @param {State} before @returns {State} */
export function settle(deck, before) {
  const last = deck.slides.length - 1;
  const state = before.slide > last ? enter(deck, last) : { ...before };
  if (!deck.slides[state.slide].ask) state.revealed = false;
  const scene = sceneDataOf(deck, state);
  const { length } = framesOf(deck, state);
  if (!length) return state;
  const threads = scene ? [...scene.block, ...scene.grid].reduce((a, b) => a * b) : 1;
  return {
    ...state,
    frame: clamp(state.frame, 0, length - 1),
    thread: clamp(state.thread, 0, threads - 1),
  };
}

/**
 * One click: through the slide's frames, then its answer, then on to the next slide.
 * @param {Playable} deck @param {State} state @param {number} way 1 or -1
 * @returns {State | null} null at either end
 */
export function step(deck, state, way) {
  if (way < 0 && state.revealed) return { ...state, revealed: false };
  const stops = stopsOf(deck, state);
  const frame =
    way > 0 ? stops.find((n) => n > state.frame) : stops.findLast((n) => n < state.frame);
  if (frame !== undefined) return { ...state, frame, finding: null };
  if (way > 0 && deck.slides[state.slide].ask && !state.revealed)
    return { ...state, revealed: true };
  return deck.slides[state.slide + way] ? enter(deck, state.slide + way, way < 0) : null;
}

/** To the next phase, or in a lesson the next slide. @param {Playable} deck @param {State} state @param {number} way */
export function leap(deck, state, way) {
  if (deck.slides.length > 1)
    return deck.slides[state.slide + way] ? enter(deck, state.slide + way) : null;
  const phases = framesOf(deck, state).map((frame) => frame.phase ?? frame.label);
  let frame = state.frame;
  while (phases[frame + way] && phases[frame] === phases[state.frame]) frame += way;
  return { ...state, frame, finding: null };
}

/** The playhead, as a link has it. @param {Playable} deck @param {State} state @returns {Params} */
export function playheadOf(deck, state) {
  const { slide, frame, thread, swap, revealed, zoom, panel, finding } = state;
  const scene = sceneDataOf(deck, state);
  const all = {
    ...(deck.slides.length > 1 && { slide: slide + 1, revealed }),
    ...(deck.slides[slide].variants.length > 1 && { swap }),
    ...(deck.slides[slide].gpu && { frame }),
    ...(scene && { frame, thread, zoom, panel }),
    ...(scene && finding && { finding: scene.findings.indexOf(finding) + 1 }),
  };
  return Object.fromEntries(Object.entries(all).map(([name, value]) => [name, String(value)]));
}
