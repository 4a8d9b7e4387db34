// The work behind the Share menu: saving a file, copying a link, and saving the frame as a picture.

import { el } from "./dom.js";

// The size of a saved PNG, which suits a presentation's slide.
const PNG_WIDTH = 1920;
const PNG_HEIGHT = 1080;
/** The browser does not say when a download has ended, so its data is kept for this long. */
const DOWNLOAD_LIFETIME_MS = 60_000;

/**
 * Has the browser download a text as a file.
 * @param {{name: string, text: string}} file
 */
export function saveFile({ name, text }) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_LIFETIME_MS);
}

/**
 * Copies a field's text to the clipboard.
 * @param {HTMLInputElement} field
 */
export async function copyField(field) {
  field.select();
  // The clipboard API needs https or localhost, and a classroom's address is neither.
  if (navigator.clipboard) await navigator.clipboard.writeText(field.value);
  else document.execCommand("copy");
}

/**
 * Returns a copy of the player as it looks now, with its canvases' pixels and its code's scrolling.
 * @param {HTMLElement} root the player's element
 * @param {{canvasesAsImages?: boolean}} [options] images survive serialising, and canvases do not
 */
export function staticCopy(root, { canvasesAsImages = false } = {}) {
  const copy = /** @type {HTMLElement} */ (root.cloneNode(true));
  const blankCanvases = copy.querySelectorAll("canvas");
  for (const [index, canvas] of root.querySelectorAll("canvas").entries()) {
    if (canvasesAsImages) {
      blankCanvases[index].replaceWith(el("img", { src: canvas.toDataURL(), alt: "" }));
    } else if (canvas.width && canvas.height) {
      blankCanvases[index].getContext("2d")?.drawImage(canvas, 0, 0);
    }
  }
  // A copy is not scrolled, so the listing is moved up by the same distance.
  const scrollTop = root.querySelector(".code")?.scrollTop ?? 0;
  copy.querySelector(".code-content")?.setAttribute("style", `margin-top:${-scrollTop}px`);
  return copy;
}

/**
 * Downloads the current frame as a PNG. The player is laid out at the PNG's size for an instant and
 * copied. The copy goes through an SVG image, which is the only way to draw HTML on a canvas.
 * @param {HTMLElement} root the player's element
 * @param {string} css the player's styles
 * @param {() => void} redraw draws the player at its current size
 */
export async function savePng(root, css, redraw) {
  root.classList.add("snapshot"); // css/screen.css gives it the PNG's size, and hides the controls
  redraw();
  const copy = staticCopy(root, { canvasesAsImages: true });
  root.classList.remove("snapshot");
  redraw();

  copy.append(el("style", {}, css));
  const size = `width="${PNG_WIDTH}" height="${PNG_HEIGHT}"`;
  const markup = new XMLSerializer().serializeToString(copy);
  const contents = `<foreignObject ${size}>${markup}</foreignObject>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" ${size}>${contents}</svg>`;
  const image = el("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const canvas = el("canvas", { width: PNG_WIDTH, height: PNG_HEIGHT });
  canvas.getContext("2d")?.drawImage(image, 0, 0);
  el("a", { href: canvas.toDataURL(), download: "tilescope.png" }).click();
}
