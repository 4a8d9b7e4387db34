// Ways to take a frame away: as a link, or as a picture for a slide.

import { el } from "./dom.js";

const [SLIDE_WIDTH, SLIDE_HEIGHT] = [1920, 1080];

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
