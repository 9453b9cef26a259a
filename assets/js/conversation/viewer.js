// A file, opened over the page at the place that an answer cites.

import { button, iconButton, make, messageOf, notice, progressBar } from "../kit/elements.js";
import { Store } from "../kit/store.js";
import { scan } from "./attachment-view.js";
import { covered, holds } from "./matching.js";
import { citation } from "./place.js";

/** @import { Client } from "../kit/client.js" */
/** @import { Place } from "./place.js" */
/** @import { SavedPage } from "./records.js" */
/** @import { Recording } from "../speech/recordings.js" */

const NEAR_CHARS = 20_000; // of a long text, that are shown on each side of the place
const NEAR_ROWS = 100; // the same, of a sheet
const SHEET = /(^|, )sheet ".*"$/;

/** @param {Client} client @param {Element} parent @param {Place} place */
export function openViewer(client, parent, place) {
  const { name, pages } = place.attachment;
  const title = make("cite");
  const sheet = make("div.shown", { tabIndex: 0, role: "region", ariaLabel: "The page" });
  const previous = iconButton("previous", "Previous page", () => show(shown - 1));
  const next = iconButton("next", "Next page", () => show(shown + 1));
  const asText = button("Text", () => {
    asText.ariaPressed = `${asText.ariaPressed !== "true"}`;
    show(shown);
  });
  const close = iconButton("close", "Close", () => dialog.close(), { autofocus: true });
  const bar = make("div.actions", {}, title, asText, pages.length > 1 && [previous, next], close);
  const dialog = make("dialog.viewer", { ariaLabel: name }, bar, sheet);
  let shown = place.page;
  let drawing = new AbortController();

  /** @param {number} index of a page */
  async function show(index) {
    drawing.abort();
    drawing = new AbortController();
    const { signal } = drawing;
    shown = index;
    const quoted =
      index === place.page
        ? place
        : { ...place, page: index, label: pages[index].label, before: "", text: "", header: "" };
    title.textContent = citation(name, quoted.label);
    previous.disabled = index === 0;
    next.disabled = index === pages.length - 1;
    asText.hidden = !hasPicture(quoted);

    const isText = asText.hidden || asText.ariaPressed === "true";
    sheet.replaceChildren(progressBar({ stage: "Drawing the page" }));
    const views = isText ? [textView(quoted)] : await pictureViews(client, quoted, signal);
    if (signal.aborted) return;
    sheet.replaceChildren(...views);
    await sheet.querySelector("img")?.decode();
    sheet.querySelector("mark, .marked")?.scrollIntoView({ block: "center", inline: "nearest" });
  }

  dialog.onclick = ({ target }) => target === dialog && dialog.close(); // on the backdrop
  dialog.onclose = () => {
    drawing.abort();
    dialog.remove();
  };
  parent.append(dialog);
  dialog.showModal();
  return Promise.all([show(shown), place.moment && play(place, dialog, bar)]);
}

/** @param {Place} place */
function hasPicture({ attachment: { pdf, pages }, page }) {
  return Boolean(pages[page].image || (pdf && pages[page].label === `page ${page + 1}`));
}

/** The page as it looks. Where the words cannot be marked on it, its text follows. @param {Client} client @param {Place} place @param {AbortSignal} signal */
async function pictureViews(client, place, signal) {
  const { attachment, page, before, text } = place;
  const words = (/** @type {SavedPage} */ { boxes }) => boxes.map((box) => box.text);
  let picture = attachment.pages[page];
  // What OCR read is only a part of a page that has text of its own.
  if (attachment.pdf && !(picture.image && holds(words(picture), text))) {
    try {
      const file = await client.upload(attachment.pdf, { signal });
      /** @type {SavedPage} */
      const drawn = await client.call("render_page", { file, number: page + 1 }, { signal });
      if (!picture.image || covered(words(drawn), text, before).length) picture = drawn;
    } catch (error) {
      if (!picture.image) return [notice(`The page could not be drawn. ${messageOf(error)}`), textView(place)];
    }
  }
  const marks = covered(words(picture), text, before).map(({ index, from, to }) => {
    const { left, right, ...box } = picture.boxes[index];
    return { ...box, left: left + from * (right - left), right: left + to * (right - left) };
  });
  const view = scan({ ...picture, boxes: marks }, attachment.name, "marked");
  return text && !marks.length ? [view, textView(place)] : [view];
}

/** @param {Place} place */
function textView({ attachment, page, before, text, header }) {
  const { label, text: whole } = attachment.pages[page];
  if (SHEET.test(label)) return sheetView(whole, before, text, header);
  const after = whole.slice(before.length + text.length);
  const head = before.length > NEAR_CHARS ? `…${before.slice(-NEAR_CHARS)}` : before;
  const tail = after.length > NEAR_CHARS ? `${after.slice(0, NEAR_CHARS)}…` : after;
  return make("div.typed", { dir: "auto" }, head, text && make("mark", {}, text), tail);
}

/**
 * The rows around the place, under the names of their columns. A sheet has a line for each row.
 * @param {string} whole @param {string} before @param {string} text @param {string} header
 */
function sheetView(whole, before, text, header) {
  const first = before.split("\n").length - 1;
  const last = text ? first + text.split("\n").length - 1 : -1;
  const cellsOf = (/** @type {string} */ line) =>
    line.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
  const rows = whole.split("\n").flatMap((line, index) => {
    if (!line || Math.abs(index - first) > NEAR_ROWS) return [];
    const cells = cellsOf(line).map((cell) => make("td", {}, cell));
    const isMarked = first <= index && index <= last;
    const number = make("th", { scope: "row" }, `${index + 1}`);
    return make("tr", isMarked ? { className: "marked", ariaCurrent: "true" } : {}, number, cells);
  });
  const names = ["Row", ...cellsOf(header)].map((name) => make("th", { scope: "col" }, name));
  return make("table", {}, header && make("thead", {}, make("tr", {}, names)), make("tbody", {}, rows));
}

/** Play the place's moment, from the recording that the Speech tab keeps. @param {Place} place @param {HTMLDialogElement} dialog @param {Element} bar */
async function play({ attachment, moment }, dialog, bar) {
  /** @type {Recording | undefined} */
  const recording = await new Store("recordings").get(attachment.recording).catch(() => undefined);
  const file = recording?.copy ?? recording?.original;
  if (!dialog.open) return;
  if (!(file instanceof Blob)) return bar.after(notice("This browser does not have the recording."));
  const url = URL.createObjectURL(file);
  const player = make("audio", { src: `${url}#t=${moment?.start},${moment?.end}`, controls: true, autoplay: true });
  player.onerror = () => player.replaceWith(notice("This browser cannot play the recording."));
  dialog.addEventListener("close", () => URL.revokeObjectURL(url));
  bar.after(player);
}
