// An attachment in the conversation: the picture, and the text that was read, to check, copy and download.

import { Region, button, copyButton, download, folded, iconButton, make, notice } from "./elements.js";
import { isPhotograph } from "./subject.js";

export function thumbnail(attachment) {
  return make("img.thumbnail", { src: attachment.picture, alt: attachment.name, title: attachment.name });
}

export function attachmentView(attachment) {
  const { name, picture, pages } = attachment;
  const hasText = pages.some((page) => page.text);
  const isPrint = Boolean(picture) && !isPhotograph(attachment) && hasText;
  const length =
    pages.length > 1 && pages.every((page) => page.label.startsWith("page")) ? `, ${pages.length} pages` : "";
  const summary = picture ? `Text read from ${name}` : name + length;
  return make(
    "div.attachment",
    {},
    picture && !isPrint && make("img.photograph", { src: picture, alt: name }),
    (hasText || !picture) && folded("details.reading", summary, () => reading(attachment), { open: isPrint }),
    notice(attachment.notice),
  );
}

function labelled(pages) {
  const text = (page) => (page.label && pages.length > 1 ? `[${page.label}]\n${page.text}` : page.text);
  return pages.map(text).join("\n\n");
}

function reading({ name, pages }) {
  const save = () => download(`${name.replace(/\.\w+$/, "")}.txt`, labelled(pages), "text/plain;charset=utf-8");
  const actions = make(
    "div.actions",
    {},
    copyButton("Copy the text", () => labelled(pages)),
    button("Download", save),
  );
  if (!pages.some((page) => page.image)) return make("div", {}, scrollingText(labelled(pages)), actions);

  const sheet = new Region("div.sheet");
  const position = make("span");
  let index = 0;
  const turn = (step) => {
    index = (index + step + pages.length) % pages.length;
    position.textContent = `${index + 1} / ${pages.length}`;
    sheet.show(index, () => [pages[index].image && scan(pages[index], name), scrollingText(pages[index].text)]);
  };
  turn(0);
  if (pages.length > 1) {
    const previous = iconButton("previous", "Previous page", () => turn(-1));
    actions.prepend(
      previous,
      position,
      iconButton("next", "Next page", () => turn(1)),
    );
  }
  return make("div", {}, sheet.element, actions);
}

function scrollingText(text) {
  return make("div.read-text", { tabIndex: 0, role: "region", ariaLabel: "The text that was read", dir: "auto" }, text);
}

/** A page's image with a box around each run of print. A tap enlarges it. */
function scan({ image, boxes }, name) {
  const outlines = boxes.map(({ text, left, top, right, bottom }) => {
    const outline = make("span.box", { title: text });
    outline.style.inset = [top, 1 - right, 1 - bottom, left].map((edge) => `${100 * edge}%`).join(" ");
    return outline;
  });
  const page = make("button", { type: "button", ariaLabel: `Enlarge ${name}`, ariaPressed: "false" });
  page.append(make("img", { src: image, alt: name }), ...outlines);
  page.onclick = () => (page.ariaPressed = String(page.ariaPressed === "false"));
  return make("div.scan", {}, page);
}
