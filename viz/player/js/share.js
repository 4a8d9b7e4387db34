// Ways to take a frame away: as a link, or as a picture for a slide.

import { el } from "./dom.js";

const [SLIDE_WIDTH, SLIDE_HEIGHT] = [1920, 1080];

const MAX_LINKED = 6000; // characters of packed text
export const TOO_LONG = "omitted";

/** The editor's text as a link has it: zlib, then URL-safe base64. @param {string} text */
export async function packText(text) {
  const stream = new Blob([text]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  if ((bytes.length * 4) / 3 > MAX_LINKED) return TOO_LONG;
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_");
}

/** @param {{name: string, text: string}} file */
export function saveFile({ name, text }) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The clipboard API needs https or localhost; a classroom address has neither. @param {HTMLInputElement} field */
export async function copyField(field) {
  field.select();
  if (navigator.clipboard) await navigator.clipboard.writeText(field.value);
  else document.execCommand("copy");
}

/**
 * Lays the player out at slide size for an instant, and draws that copy through an SVG image.
 * @param {HTMLElement} root @param {string} css @param {() => void} redraw
 */
export async function savePng(root, css, redraw) {
  root.classList.add("snapshot");
  redraw();
  const copy = /** @type {HTMLElement} */ (root.cloneNode(true));
  const twins = (/** @type {string} */ selector) => {
    const copies = copy.querySelectorAll(selector);
    return [...root.querySelectorAll(selector)].map((node, n) => [node, copies[n]]);
  };
  for (const [canvas, twin] of twins("canvas")) {
    twin.replaceWith(
      el("img", { src: /** @type {HTMLCanvasElement} */ (canvas).toDataURL(), alt: "" }),
    );
  }
  for (const [code, twin] of twins(".code"))
    twin.firstElementChild?.setAttribute("style", `margin-top:${-code.scrollTop}px`);
  root.classList.remove("snapshot");
  redraw();

  copy.append(el("style", {}, css));
  const size = `width="${SLIDE_WIDTH}" height="${SLIDE_HEIGHT}"`;
  const markup = new XMLSerializer().serializeToString(copy);
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" ${size}><foreignObject ${size}>${markup}</foreignObject></svg>`;
  const image = el("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const slide = el("canvas", { width: SLIDE_WIDTH, height: SLIDE_HEIGHT });
  slide.getContext("2d")?.drawImage(image, 0, 0);
  el("a", { href: slide.toDataURL(), download: "tilescope.png" }).click();
}
