// The player's bottom row: the playback controls, and the View, Share and Present buttons.
//
// A deck is all that the player shows: its slides, their animations and the page's controls. A
// handout is a deck saved as an HTML file, which plays with no server.
// A slide is one screen of the deck, and its `scene` is its animation, which steps through frames.
// The player's `state` is the viewer's position, and its `stage` holds the picture and the code.

import { menu } from "./controls.js";
import { button, div, el, select, setChildren, span } from "./dom.js";
import { lacksKernelSource } from "./links.js";
import { BACKWARDS, FORWARDS } from "./playhead.js";
import { copyField, savePng } from "./share.js";
import { shortcutTable } from "./shortcuts.js";
import { Timeline } from "./timeline.js";

const SPEEDS = ["0.5", "1", "2", "4"];
/** The diagrams that the panel under the code can show. The View menu calls it the close-up. */
const PANELS = ["auto", "sectors", "banks", "sums"];
/** How long a copy button shows its outcome in place of its label. */
const COPY_OUTCOME_MS = 6000;
/** How much of the player stays in view after scrolling to what is below it. */
const VISIBLE_AFTER_SCROLL_PX = 120;

export class Footer {
  /** @param {import("./player.js").Player} player */
  constructor(player) {
    this.player = player;

    this.playButton = iconButton("play", "Play", () => player.autoplay.toggle());
    this.timeline = new Timeline((position) => player.seek(position));
    this.speedSelect = speedSelect();
    /** The playback controls, which are hidden when there is nothing to play. */
    this.playbackControls = div(
      "playback",
      iconButton("back", "Step back", () => player.pauseAndStep(BACKWARDS)),
      this.playButton,
      iconButton("next", "Step forward", () => player.pauseAndStep(FORWARDS)),
      this.timeline.root,
      this.speedSelect,
    );

    this.panelSelect = select(
      PANELS.map((panel) => [panel, panel]),
      (panel) => player.changeState({ panel }),
    );
    this.viewMenu = this.createViewMenu();

    /** Shows what was copied, so that it can be copied by hand if the clipboard is refused. */
    this.copiedField = el("input", {
      type: "text",
      readOnly: true,
      hidden: true,
      "aria-label": "Link",
    });
    this.linkButton = this.createLinkButton();
    this.embedButton = this.createEmbedButton();
    this.pngButton = button("Save frame as PNG", () =>
      savePng(player.root, player.styleSheetText(), () => player.presentation.fitToWindow()),
    );
    this.downloads = div("downloads");

    /** Shows the address at which students can open the teacher's app on their own devices. */
    this.joinButton = button("Join", () => this.showJoinDialog(), { className: "action" });
    /** Scrolls to what the page has under the player. `setDeck` gives it its label. */
    this.belowButton = button("", () => this.scrollBelowPlayer(), {
      className: "action scroll-below",
    });
    this.dialog = el("dialog", { onclick: () => this.dialog.close() });
    this.root = div(
      "footer",
      this.playbackControls,
      this.viewMenu,
      menu(
        "Share",
        this.linkButton,
        this.embedButton,
        this.copiedField,
        this.pngButton,
        this.downloads,
      ),
      this.joinButton,
      button("Present", () => player.presentation.toggle(), {
        className: "action",
        title: "Full screen (F)",
      }),
      this.belowButton,
      this.dialog,
    );
  }

  /** The playback speed that the viewer chose, where 1 is normal. */
  get speed() {
    return Number(this.speedSelect.value);
  }

  /** @returns {HTMLElement} */
  createViewMenu() {
    const wholeSourceCheckbox = el("input", { type: "checkbox" });
    wholeSourceCheckbox.onchange = () => {
      this.player.stage.showsOnlyKernelBody = !wholeSourceCheckbox.checked;
      this.player.changeState({}); // an empty change just redraws
    };
    return menu(
      "View",
      el("label", { className: "control" }, span("muted", "Close-up"), this.panelSelect),
      el("label", { className: "control" }, wholeSourceCheckbox, "The kernel's whole text"),
      button("Keys (?)", () => this.showShortcuts()),
    );
  }

  /** @returns {HTMLButtonElement} */
  createLinkButton() {
    // A link carries the source of the user's kernel, unless that source is too long.
    const outcome = () =>
      lacksKernelSource(this.copiedField.value)
        ? "Copied, but the text is too long for a link"
        : "Copied";
    const linkButton = this.createCopyButton(
      "Copy link",
      () => this.player.links.currentLink(),
      outcome,
    );
    linkButton.hidden = location.protocol === "about:"; // in a notebook, the player has no address
    return linkButton;
  }

  /** @returns {HTMLButtonElement} */
  createEmbedButton() {
    const outcome = () => {
      // A handout on a web server is embedded by its address. Any other needs its file as well.
      const isHostedHandout = this.player.isHandout && location.protocol !== "file:";
      return isHostedHandout ? "Copied" : "Copied. Put the HTML file beside your page";
    };
    return this.createCopyButton(
      "Embed in a course page",
      () => this.player.links.embedSnippet(),
      outcome,
    );
  }

  /**
   * Returns a button that copies a string to the clipboard, and says for a while how that went.
   * @param {string} label
   * @param {() => Promise<string>} makeContents
   * @param {() => string} successMessage
   * @returns {HTMLButtonElement}
   */
  createCopyButton(label, makeContents, successMessage) {
    const copyButton = button(label, async () => {
      const contents = await makeContents();
      this.copiedField.hidden = false;
      this.copiedField.value = contents;
      const failureMessage = () => "Copy it from here:";
      copyButton.textContent = await copyField(this.copiedField).then(
        successMessage,
        failureMessage,
      );
      setTimeout(() => copyButton.replaceChildren(label), COPY_OUTCOME_MS);
    });
    return copyButton;
  }

  /**
   * Shows the buttons that a deck has a use for. The deck's `join` is the address for students,
   * `below` labels what is under the player, `downloads` are the files on offer, and `handout` is
   * the one of those that saves the deck. `page` names the app's page, and is empty in a handout.
   * @param {Deck} deck
   * @param {(download: Action) => void} onDownload
   */
  setDeck({ join, below, downloads, handout, page }, onDownload) {
    // Only a handout can be embedded, so the deck must be one or offer one as a download.
    const isOrOffersHandout = !page || Boolean(handout);
    this.embedButton.hidden = this.linkButton.hidden || !isOrOffersHandout;
    this.joinButton.hidden = !join;
    this.joinButton.textContent = `Join: ${join?.address.replace("http://", "")}`;
    this.belowButton.hidden = !below;
    this.belowButton.textContent = `${below} ↓`;
    this.downloads.hidden = !downloads.length;
    // Unchanged buttons are kept, so that one with the focus does not lose it.
    if (this.downloads.textContent !== downloads.map(({ label }) => label).join("")) {
      const buttons = downloads.map((action) => button(action.label, () => onDownload(action)));
      setChildren(this.downloads, ...buttons);
    }
  }

  /** Shows the player's position on the timeline, and hides what the slide has no use for. */
  showPosition() {
    const { state, slide, scene, hasManySlides } = this.player;
    const labels = this.player.timelineLabels();
    const isPlayable = labels.length > 0;
    this.playbackControls.hidden = !isPlayable;
    this.viewMenu.hidden = !isPlayable || (!hasManySlides && !scene);
    // A slide has a variant for each mapping of threads to cells of C, or none if it has no kernel.
    const showsKernel = slide.variants.length > 0;
    this.pngButton.hidden = !isPlayable && !showsKernel;
    if (isPlayable) this.timeline.show(labels, hasManySlides ? state.slide : state.frame);
    this.panelSelect.value = state.panel; // one of PANELS
  }

  /**
   * Turns the Play button into a Pause button, or back.
   * @param {{isPlaying: boolean}} playback
   */
  showPlaying({ isPlaying }) {
    const label = isPlaying ? "Pause" : "Play";
    this.playButton.classList.toggle("pause", isPlaying);
    this.playButton.title = label;
    this.playButton.ariaLabel = label;
  }

  scrollBelowPlayer() {
    const { bottom } = this.player.root.getBoundingClientRect();
    const streamlitPage = document.querySelector("[data-testid=stMain]");
    streamlitPage?.scrollBy({ top: bottom - VISIBLE_AFTER_SCROLL_PX, behavior: "smooth" });
  }

  showShortcuts() {
    this.toggleDialog("Keys", shortcutTable());
  }

  /** Shows the address at which students can open the app, with its QR code. */
  showJoinDialog() {
    const { join } = this.player.deck;
    if (!join) return;
    const qrCode = el("img", { src: join.qr, alt: `QR code for ${join.address}` });
    this.toggleDialog(join.address, qrCode);
  }

  /**
   * Opens the footer's dialog, or closes it if it is open.
   * @param {string} title
   * @param {Node} contents
   */
  toggleDialog(title, contents) {
    if (this.dialog.open) {
      this.dialog.close();
      return;
    }
    const closeButton = button("Close", () => {}); // any click in the dialog closes it
    this.dialog.ariaLabel = title;
    this.dialog.replaceChildren(el("h2", {}, title), contents, closeButton);
    this.dialog.showModal();
  }
}

/**
 * @param {string} icon the CSS class that draws the icon
 * @param {string} label
 * @param {() => void} onClick
 */
function iconButton(icon, label, onClick) {
  return button("", onClick, { className: `icon ${icon}`, "aria-label": label, title: label });
}

/** Returns the list of playback speeds. It needs no handler, since `Footer.speed` reads it. */
function speedSelect() {
  const list = select(
    SPEEDS.map((speed) => [speed, `${speed}×`]),
    () => {},
  );
  list.value = "1";
  list.ariaLabel = "Speed";
  return list;
}
