// One of the visitor's messages, shown as it was typed, or in a field while it is edited.

import { button, copyButton, iconButton, make, Region } from "../kit/elements.js";
import { attachmentView } from "./attachment-view.js";

/** @import { Versions } from "./log.js" */
/** @import { Context } from "./main.js" */
/** @import { Message } from "./tree.js" */

/** @param {Context} context @param {Message} question @param {string} key under which the draft holds its edit */
export function questionView({ session, draft, library, actions }, question, key) {
  const text = make("div.typed", { dir: "auto" }, question.content);
  const buttons = new Region("div.actions");
  const field = make("textarea", { ariaLabel: "Edited message", rows: 3, dir: "auto" });
  const send = button("Send the edit", () => {
    actions.edit(question, field.value);
    close();
  });
  const form = make("div.editing", {}, field, make("div.actions", {}, button("Cancel", close), send));
  const attachments = question.attachments.map(library.attachment).map(attachmentView);
  const element = make("article.message.user", { ariaLabel: "You" }, attachments, text, buttons.element);
  field.oninput = () => draft.edit(key, field.value);
  field.addEventListener("keydown", ({ key }) => key === "Escape" && close());

  function open() {
    draft.edit(key, question.content);
    field.focus();
  }

  function close() {
    draft.edit(key);
    buttons.element.querySelector("button")?.focus();
  }

  /** @param {Message} _question @param {Versions} versions */
  function draw(_question, versions) {
    const edit = draft.edits[key];
    const [shown, replaced] = edit === undefined ? [text, form] : [form, text];
    if (!shown.parentNode) replaced.replaceWith(shown);
    if (edit !== undefined && field.value !== edit) field.value = edit;
    const disabled = Boolean(session.writing);
    const isLast = session.conversation.leaf === question.id;
    send.disabled = disabled || !edit?.trim();
    buttons.element.hidden = edit !== undefined;
    buttons.show([versions.position, disabled, isLast], () => [
      versions.draw(),
      copyButton("Copy", () => question.content),
      iconButton("edit", "Edit", open, { disabled }),
      isLast && button("Answer", () => actions.retry(question.id), { disabled }),
    ]);
  }
  return { element, draw };
}
