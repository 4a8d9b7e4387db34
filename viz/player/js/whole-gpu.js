// All of C in tiles, with the rows of A and columns of B that a wave reads, beside the SMs.

import { unbroken } from "./card.js";
import { div, el, fill, plural, setText, span } from "./dom.js";
import { paletteOf, sizedPen } from "./paint.js";
import { fitted, gridOf, paintTiles, runsOf } from "./tile-map.js";

/** @typedef {import("./paint.js").Palette} Colours */

const FILL_MS = 500;

export class WholeGpuView {
  /** @param {Send | null} send */
  constructor(send) {
    const canvas = (/** @type {string} */ label) =>
      el("canvas", { role: "img", "aria-label": label });
    this.tiles = canvas("C in tiles; the caption describes each wave");
    this.chips = canvas("The SMs, and the blocks that each is running");
    this.texts = [0, 1, 2, 3, 4, 5].map(() => div("muted"));
    const [title, key, reads, name, tally, room] = this.texts;
    key.className = "legend";
    tally.className = "name";
    this.root = div(
      "whole-gpu",
      div("half", title, div("canvas", this.tiles), key, reads),
      div("half", name, div("canvas", this.chips), tally, room),
    );
    /** @type {WholeGpu | null} */
    this.gpu = null;
    this.frame = this.request = 0;
    this.hover = -1;
    this.box = { x: 0, y: 0, w: 1, h: 1 };
    this.tiles.style.cursor = send ? "pointer" : "";
    this.tiles.onpointermove = this.tiles.onpointerleave = (event) => {
      const tile = event.type === "pointermove" ? this.tileAt(event) : -1;
      if (tile === this.hover) return;
      this.hover = tile;
      this.paint(1);
    };
    this.tiles.onclick = (event) => {
      const tile = this.tileAt(event);
      if (!this.gpu?.inside.length || tile < 0) return;
      const [down, across] = gridOf(this.gpu);
      send?.(this.gpu.inside[+(tile >= (down - 1) * across)][+(tile % across === across - 1)]);
    };
  }

  /** @param {MouseEvent} event */
  tileAt({ offsetX, offsetY }) {
    const [down, across] = this.gpu ? gridOf(this.gpu) : [0, 0];
    const row = Math.floor(((offsetY - this.box.y) / this.box.h) * down);
    const column = Math.floor(((offsetX - this.box.x) / this.box.w) * across);
    return row >= 0 && row < down && column >= 0 && column < across ? row * across + column : -1;
  }

  /** @param {WholeGpu} gpu @param {number} frame @param {number} speed @returns {string} the caption */
  show(gpu, frame, speed) {
    Object.assign(this, { gpu, frame });
    const [title, key, reads, name, tally, room] = this.texts;
    const [wave, [down, across]] = [gpu.waves[frame], gridOf(gpu)];
    const click = gpu.inside.length && this.tiles.style.cursor ? "; click one" : "";
    fill(
      title,
      span("name hue2", "C"),
      ` ${gpu.shape.join(" × ")} in ${plural(down * across, "tile")}${click}`,
    );
    fill(
      name,
      span("name", gpu.device),
      ` ${gpu.sms} SMs, each with room for ${plural(gpu.resident, "block")}`,
    );
    const keys = {
      mid: wave.adds ? "being added" : "running",
      pale: "done",
      hatched: gpu.outside && `outside C: ${gpu.outside}`,
    };
    fill(
      key,
      ...Object.entries(keys).map(
        ([look, words]) => words && div("", span(`swatch hue2 ${look}`), words),
      ),
    );
    setText(reads, unbroken(wave.reads));
    setText(tally, wave.tally);
    if (gpu.first_gained === null) setText(room, gpu.room);
    else if (frame === gpu.waves.length - 1) setText(room, "");
    else fill(room, span("swatch hue2 solid"), gpu.room);
    cancelAnimationFrame(this.request);
    const still = !speed || matchMedia("(prefers-reduced-motion: reduce)").matches;
    const started = performance.now();
    const tick = () => {
      const moment = still ? 1 : Math.min(1, ((performance.now() - started) * speed) / FILL_MS);
      this.paint(moment);
      if (moment < 1) this.request = requestAnimationFrame(tick);
    };
    tick();
    return wave.caption;
  }

  /** @param {number} moment from 0 to 1, as the wave's blocks start in order */
  paint(moment) {
    const { gpu, frame, hover } = this;
    if (!gpu || !this.tiles.clientWidth) return;
    const palette = paletteOf(this.root);
    const runs = runsOf(gpu.waves[frame]);
    const running = runs.slice(0, Math.ceil(moment * runs.length));
    this.box = fitted(gpu, this.tiles, palette.em);
    paintTiles(sizedPen(this.tiles), this.box, gpu, { frame, running, hover, moment }, palette);
    const busy = gpu.waves[frame].adds ? runsOf(gpu.waves[frame - 1]) : running;
    const marked = busy.map(([start, end]) => hover >= 0 && start < hover + 1 && end > hover);
    paintChips(this.chips, gpu, marked, palette);
  }
}

/**
 * Blocks are dealt out in turn, so each SM gets one before any gets two.
 * @param {HTMLCanvasElement} canvas @param {WholeGpu} gpu
 * @param {boolean[]} marked for each running block @param {Colours} palette
 */
function paintChips(canvas, { sms, resident, first_gained: gained }, marked, palette) {
  const [pen, width, height] = [sizedPen(canvas), canvas.clientWidth, canvas.clientHeight];
  const columns = Math.ceil(Math.sqrt((sms * width) / height));
  const size = Math.min(width / columns, height / Math.ceil(sms / columns));
  const across = resident <= 3 ? resident : Math.ceil(Math.sqrt(resident));
  const [pad, gap] = [0.15 * size, resident > 9 ? 0.5 : 1.5];
  const [w, h] = [across, Math.ceil(resident / across)].map(
    (count) => (size - 2 * pad + gap) / count,
  );
  for (let sm = 0; sm < sms; sm++) {
    const [x, y] = [(sm % columns) * size, Math.floor(sm / columns) * size];
    pen.beginPath();
    pen.roundRect(x + 1.5, y + 1.5, size - 3, size - 3, 0.12 * size);
    Object.assign(pen, {
      globalAlpha: 1,
      fillStyle: palette.blank,
      strokeStyle: palette.line,
    }).fill();
    pen.stroke();
    for (let slot = 0; slot * sms + sm < marked.length; slot++) {
      const isMarked = marked[slot * sms + sm];
      const shade = gained === null ? 0.7 : sm >= gained ? 1 : 0.4;
      Object.assign(pen, {
        fillStyle: isMarked ? palette.ink : palette.hues[2],
        globalAlpha: isMarked ? 1 : shade,
      });
      pen.fillRect(
        x + pad + (slot % across) * w,
        y + pad + Math.floor(slot / across) * h,
        w - gap,
        h - gap,
      );
    }
  }
  pen.globalAlpha = 1;
}
