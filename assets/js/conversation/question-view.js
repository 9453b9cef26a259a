// One of the visitor's messages, shown as it was typed.

import { attachmentView } from "./attachment-view.js";
import { Region, button, copyButton, iconButton, make } from "./elements.js";

export class QuestionView {
  #question;
  #actions;
  #text;
  #buttons = new Region("div.actions");

  constructor(question, actions) {
    this.#question = question;
    this.#actions = actions;
    this.#text = make("div.typed", { dir: "auto" }, question.content);
    const attachments = question.attachments.map(attachmentView);
    this.element = make("article.message.user", { ariaLabel: "You" }, attachments, this.#text, this.#buttons.element);
  }

  update(question, { versions, busy, isLast }) {
    this.#buttons.show([versions.key, busy, isLast], () => [
      versions.draw(),
      copyButton("Copy", () => question.content),
      iconButton("edit", "Edit", () => this.#edit(), { disabled: busy }),
      isLast && button("Answer", () => this.#actions.retry(question.id), { disabled: busy }),
    ]);
  }

  #edit() {
    const field = make("textarea", {
      value: this.#question.content,
      ariaLabel: "Edited message",
      rows: 3,
      dir: "auto",
    });
    const close = () => {
      form.replaceWith(this.#text);
      this.#buttons.element.hidden = false;
      this.element.querySelector("[aria-label=Edit]").focus();
    };
    const send = button("Send the edit", () => {
      if (!this.#actions.edit(this.#question, field.value)) return;
      close();
    });
    field.oninput = () => (send.disabled = !field.value.trim());
    field.onkeydown = ({ key }) => key === "Escape" && close();
    const form = make("div.editing", {}, field, make("div.actions", {}, button("Cancel", close), send));
    this.#text.replaceWith(form);
    this.#buttons.element.hidden = true;
    field.focus();
  }
}
