// An attachment in the conversation: the picture, and the text that was read, to check, copy and download.

import { button, copyButton, download, folded, iconButton, make, notice } from "../kit/elements.js";

/** @import { Attachment, SavedPage } from "./records.js" */

/** @param {Attachment} attachment */
export function isPhotograph({ picture, mostly_text: isMostlyText }) {
  return Boolean(picture) && !isMostlyText;
}

/** @param {Attachment} attachment */
export function thumbnail({ picture, name }) {
  return picture && make("img.thumbnail", { src: picture, alt: name, title: name });
}

/** @param {Attachment} attachment */
export function attachmentView(attachment) {
  const { name, picture, pages } = attachment;
  const hasText = pages.some((page) => page.text);
  const isPrint = Boolean(picture) && !isPhotograph(attachment) && hasText;
  const hasPages = pages.length > 1 && pages.every((page) => page.label.startsWith("page"));
  const summary = picture ? `Text read from ${name}` : hasPages ? `${name}, ${pages.length} pages` : name;
  const photograph = picture && !isPrint && make("img.photograph", { src: picture, alt: name });
  const text =
    (hasText || !picture) && folded("details.reading", summary, () => reading(attachment), { open: isPrint });
  return make("div.attachment", {}, photograph, text, notice(attachment.notice));
}

/** @param {Attachment} attachment */
function reading({ name, pages }) {
  const whole = pages.map(({ label, text }) => (label && pages.length > 1 ? `[${label}]\n${text}` : text)).join("\n\n");
  const save = () => download(`${name.replace(/\.\w+$/, "")}.txt`, new Blob([whole], { type: "text/plain" }));
  const copy = copyButton("Copy the text", () => whole);
  const actions = make("div.actions", {}, copy, button("Download", save));
  if (!pages.some((page) => page.image)) return make("div", {}, scrollingText(whole), actions);

  const sheet = make("div.sheet");
  const position = make("span");
  let index = 0;
  const turn = (/** @type {number} */ step) => {
    index = (index + step + pages.length) % pages.length;
    position.textContent = `${index + 1} / ${pages.length}`;
    sheet.replaceChildren(pages[index].image && scan(pages[index], name), scrollingText(pages[index].text));
  };
  turn(0);
  const previous = iconButton("previous", "Previous page", () => turn(-1));
  const next = iconButton("next", "Next page", () => turn(1));
  if (pages.length > 1) actions.prepend(previous, position, next);
  return make("div", {}, sheet, actions);
}

/** @param {string} text */
function scrollingText(text) {
  return make("div.read-text", { tabIndex: 0, role: "region", ariaLabel: "The text that was read", dir: "auto" }, text);
}

/**
 * A page's image with its boxes. A tap enlarges it.
 * @param {SavedPage} page @param {string} name @param {"box" | "marked"} look of a box: an outline, or a marker's stroke
 */
export function scan({ image, boxes }, name, look = "box") {
  const outlines = boxes.map(({ text, left, top, right, bottom }) => {
    const outline = make("span", { className: look, title: text });
    outline.style.inset = [top, 1 - right, 1 - bottom, left].map((edge) => `${100 * edge}%`).join(" ");
    return outline;
  });
  const page = make("button", { type: "button", ariaLabel: `Enlarge ${name}`, ariaPressed: "false" });
  page.append(make("img", { src: image, alt: name }), ...outlines);
  page.onclick = () => (page.ariaPressed = `${page.ariaPressed === "false"}`);
  return make("div.scan", {}, page);
}
