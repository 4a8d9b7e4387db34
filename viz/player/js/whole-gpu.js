// The "Whole GPU" view: a map of C's tiles (tile-map.js) beside the GPU's multiprocessors, or SMs.
// Each frame shows one wave, which is the set of blocks that the GPU runs at one time. types.js
// describes the data (`WholeGpu` and `Wave`). The CSS class hue2 gives the colour of the matrix C.

import { div, el, fill, setText, span } from "./dom.js";
import { keepUnitsWithNumbers, plural } from "./format.js";
import { Animator } from "./motion.js";
import { paletteOf, resetCanvas } from "./paint.js";
import { legendEntry } from "./picture-labels.js";
import { HUE } from "./scene.js";
import { runsOf, TileMap, tileCounts } from "./tile-map.js";

/** @import { Palette } from "./paint.js" */

/** How long a wave's blocks take to appear, at normal speed. */
const WAVE_FILL_MS = 500;
/** The `progress` at which all of a wave's blocks have started. */
const ALL_STARTED = 1;

/** @param {string} description */
const describedCanvas = (description) => el("canvas", { role: "img", "aria-label": description });

/** Draws a launch wave by wave. A click on a tile opens the view of a block. */
export class WholeGpuView {
  /** @param {Send | null} send asks the server for other settings; null in an offline handout */
  constructor(send) {
    this.send = send;
    /** @type {WholeGpu | null} */
    this.gpu = null;
    /** @type {TileMap | null} The map as it was last painted. */
    this.map = null;
    this.waveIndex = 0;
    /** The tile under the pointer, counting row by row, or -1. */
    this.hoveredTile = -1;
    this.animator = new Animator(WAVE_FILL_MS);

    this.mapTitle = div("muted");
    this.mapCanvas = describedCanvas("C in tiles; the caption describes each wave");
    this.legend = div("legend");
    this.readsNote = div("muted");
    this.deviceTitle = div("muted");
    this.smCanvas = describedCanvas("The SMs, and the blocks that each is running");
    this.tally = div("name"); // counts the busy and the idle SMs
    this.occupancyNote = div("muted");
    this.root = div(
      "whole-gpu",
      div("half", this.mapTitle, div("canvas", this.mapCanvas), this.legend, this.readsNote),
      div("half", this.deviceTitle, div("canvas", this.smCanvas), this.tally, this.occupancyNote),
    );
    if (send) this.mapCanvas.style.cursor = "pointer";
    this.mapCanvas.onpointermove = (event) => this.hoverOver(this.tileAt(event));
    this.mapCanvas.onpointerleave = () => this.hoverOver(-1);
    this.mapCanvas.onclick = (event) => this.openBlock(this.tileAt(event));
  }

  /**
   * Returns the tile under the pointer, or -1 if there is none.
   * @param {MouseEvent} event
   */
  tileAt({ offsetX, offsetY }) {
    return this.map?.tileAt(offsetX, offsetY) ?? -1;
  }

  /** @param {number} tile */
  hoverOver(tile) {
    if (tile === this.hoveredTile) return;
    this.hoveredTile = tile;
    this.paint(ALL_STARTED);
  }

  /**
   * Opens a block like the one that computes a tile. Blocks differ only in whether they meet an edge
   * of C, so the server offers settings for four: in the last row or not, in the last column or not.
   * @param {number} tile
   */
  openBlock(tile) {
    if (!this.gpu?.inside.length || tile < 0) return;
    const { down, across } = tileCounts(this.gpu);
    const [innerRow, lastRow] = this.gpu.inside;
    const [innerColumn, lastColumn] = Math.floor(tile / across) === down - 1 ? lastRow : innerRow;
    this.send?.(tile % across === across - 1 ? lastColumn : innerColumn);
  }

  /**
   * Shows one wave, whose blocks appear in the order that they start.
   * @param {WholeGpu} gpu @param {number} waveIndex
   * @param {number} speed the animation's speed, or 0 to show only its end
   * @returns {string} the caption
   */
  show(gpu, waveIndex, speed) {
    this.gpu = gpu;
    this.waveIndex = waveIndex;
    this.showMapText(gpu, gpu.waves[waveIndex]);
    this.showDeviceText(gpu, waveIndex);
    this.animator.play(speed, (progress) => this.paint(progress));
    return gpu.waves[waveIndex].caption;
  }

  /** @param {WholeGpu} gpu @param {Wave} wave */
  showMapText(gpu, wave) {
    const { down, across } = tileCounts(gpu);
    const invitation = gpu.inside.length && this.send ? "; click one" : "";
    const size = ` ${gpu.shape.join(" × ")} in ${plural(down * across, "tile")}`;
    fill(this.mapTitle, span("name hue2", "C"), size + invitation);
    fill(
      this.legend,
      legendEntry("hue2 mid", wave.adds ? "being added" : "running"),
      legendEntry("hue2 pale", "done"),
      gpu.outside && legendEntry("hue2 hatched", `outside C: ${gpu.outside}`),
    );
    setText(this.readsNote, keepUnitsWithNumbers(wave.reads));
  }

  /** @param {WholeGpu} gpu @param {number} waveIndex */
  showDeviceText(gpu, waveIndex) {
    const capacity = ` ${gpu.sms} SMs, each with room for ${plural(gpu.resident, "block")}`;
    fill(this.deviceTitle, span("name", gpu.device), capacity);
    setText(this.tally, gpu.waves[waveIndex].tally);
    // `room` usually says what limits an SM's blocks. Where sharing tiles puts more SMs to work
    // (those from `first_gained` on), it is instead the legend for those SMs.
    if (gpu.first_gained === null) setText(this.occupancyNote, gpu.room);
    else if (waveIndex === gpu.waves.length - 1) setText(this.occupancyNote, "");
    else fill(this.occupancyNote, span("swatch hue2 solid"), gpu.room);
  }

  /** @param {number} progress the fraction of the wave's blocks that have started */
  paint(progress) {
    const { gpu, waveIndex, hoveredTile } = this;
    if (!gpu || !this.mapCanvas.clientWidth) return;
    const palette = paletteOf(this.root);
    const wave = gpu.waves[waveIndex];
    const runs = runsOf(wave); // each block's work, as a start and an end counted in tiles
    const running = runs.slice(0, Math.ceil(progress * runs.length));
    this.map = new TileMap(resetCanvas(this.mapCanvas), gpu, palette);
    this.map.paint({ waveIndex, running, hoveredTile, progress });

    // While sums are added to C, the blocks of the wave before are still on their SMs.
    const residentRuns = wave.adds ? runsOf(gpu.waves[waveIndex - 1]) : running;
    const isOnHoveredTile = residentRuns.map(
      ([start, end]) => hoveredTile >= 0 && start < hoveredTile + 1 && end > hoveredTile,
    );
    paintSms(this.smCanvas, gpu, isOnHoveredTile, palette);
  }
}

/**
 * Paints each SM as a square with a slot for each block that it has room for. Blocks are dealt out
 * in turn, so each SM gets one before any gets two.
 * @param {HTMLCanvasElement} canvas @param {WholeGpu} gpu
 * @param {boolean[]} isHighlighted an entry for each running block @param {Palette} palette
 */
function paintSms(canvas, gpu, isHighlighted, palette) {
  const { sms: smCount, resident: slotCount } = gpu;
  const pen = resetCanvas(canvas);
  const { clientWidth: width, clientHeight: height } = canvas;
  const smsAcross = Math.ceil(Math.sqrt((smCount * width) / height));
  const side = Math.min(width / smsAcross, height / Math.ceil(smCount / smsAcross));
  const slotsAcross = slotCount <= 3 ? slotCount : Math.ceil(Math.sqrt(slotCount));
  const padding = 0.15 * side;
  const gap = slotCount > 9 ? 0.5 : 1.5; // between slots, in pixels
  const slotWidth = (side - 2 * padding + gap) / slotsAcross;
  const slotHeight = (side - 2 * padding + gap) / Math.ceil(slotCount / slotsAcross);

  for (let sm = 0; sm < smCount; sm++) {
    const left = (sm % smsAcross) * side;
    const top = Math.floor(sm / smsAcross) * side;
    pen.beginPath();
    pen.roundRect(left + 1.5, top + 1.5, side - 3, side - 3, 0.12 * side);
    pen.fillStyle = palette.blank;
    pen.strokeStyle = palette.line;
    pen.fill();
    pen.stroke();
    for (let slot = 0; slot * smCount + sm < isHighlighted.length; slot++) {
      const block = slot * smCount + sm;
      pen.fillStyle = isHighlighted[block] ? palette.ink : palette.hues[HUE.C];
      pen.globalAlpha = isHighlighted[block] ? 1 : blockOpacity(gpu, sm);
      const x = left + padding + (slot % slotsAcross) * slotWidth;
      const y = top + padding + Math.floor(slot / slotsAcross) * slotHeight;
      pen.fillRect(x, y, slotWidth - gap, slotHeight - gap);
    }
    pen.globalAlpha = 1;
  }
}

/**
 * Returns the opacity of an SM's blocks. SMs that work only because blocks share tiles stand out.
 * @param {WholeGpu} gpu @param {number} sm
 */
function blockOpacity({ first_gained: firstGainedSm }, sm) {
  if (firstGainedSm === null) return 0.7;
  return sm >= firstGainedSm ? 1 : 0.4;
}
