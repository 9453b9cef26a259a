// The saved conversations: search, open, rename and delete, with import and export.

import { Region, button, filePicker, iconButton, keepingFocus, make, notice } from "./elements.js";
import { titleOf } from "./tree.js";

const UNSAVED = "This browser's storage is full or blocked. Export the conversation to keep it.";

/** Without case or accents, so that "cote" finds "Côte". */
function searchable(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

export class SavedList {
  #context;
  #search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search conversations" });
  #list = new Region("ul", { tabIndex: -1 });
  #footnote = new Region();
  #export;
  #texts = new WeakMap(); // by version of a conversation
  #renaming = null; // an id

  constructor(context) {
    this.#context = context;
    const { actions } = context;
    const picker = filePicker({}, ([file]) => actions.importFile(file));
    this.#export = button("Export", actions.exportOpen);
    this.#search.oninput = () => this.draw();
    const bar = make(
      "div.actions",
      {},
      make("h2", {}, "Conversations"),
      button("Import", () => picker.click()),
      this.#export,
    );
    const parts = [bar, this.#search, this.#list.element, this.#footnote.element, picker];
    this.element = make("nav.panel.saved", { ariaLabel: "Saved conversations" }, parts);
  }

  draw() {
    const { library, session } = this.#context;
    const words = searchable(this.#search.value).split(/\s+/).filter(Boolean);
    const found = [...library.conversations.values()]
      .filter((conversation) => words.every((word) => this.#textOf(conversation).includes(word)))
      .sort((first, second) => second.updated - first.updated)
      .map((conversation) => ({ id: conversation.id, title: titleOf(conversation) }));
    const openId = session.conversation.id;
    keepingFocus(this.#list.element, () => {
      // While a name is being typed, the list stands still.
      this.#list.show(this.#renaming ?? [found, openId, words.length], () => {
        if (words.length && !found.length) return make("li", {}, make("small", {}, "No conversation has these words."));
        return found.map((entry) => this.#row(entry, entry.id === openId));
      });
    });
    this.#search.hidden = !library.conversations.size;
    this.#export.disabled = !session.conversation.messages.length;
    this.#footnote.show(library.hasUnsaved, () => {
      return library.hasUnsaved ? notice(UNSAVED) : make("small", {}, "Saved in this browser only.");
    });
  }

  #textOf(conversation) {
    if (!this.#texts.has(conversation)) {
      const texts = [conversation.title, ...conversation.messages.map((message) => message.content)];
      this.#texts.set(conversation, searchable(texts.join("\n")));
    }
    return this.#texts.get(conversation);
  }

  #row({ id, title }, isOpen) {
    const { actions } = this.#context;
    if (id === this.#renaming) return make("li", {}, this.#nameField(id, title));
    const rename = () => {
      this.#renaming = id;
      this.draw();
      this.#list.element.querySelector("input").select();
    };
    return make(
      "li",
      { ariaCurrent: String(isOpen) },
      make("button.title", { type: "button", dir: "auto", onclick: () => actions.open(id) }, title),
      iconButton("edit", `Rename ${title}`, rename),
      iconButton("close", `Delete ${title}`, () => confirm(`Delete "${title}"?`) && actions.remove(id)),
    );
  }

  #nameField(id, title) {
    const field = make("input", { type: "text", value: title, ariaLabel: "Name of the conversation", maxLength: 200 });
    const finish = (name) => {
      if (this.#renaming !== id) return;
      this.#renaming = null;
      if (name === title) this.draw();
      else this.#context.actions.rename(id, name.trim());
    };
    field.onblur = () => finish(field.value);
    field.onkeydown = ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing) finish(field.value);
      if (key === "Escape") finish(title);
    };
    return field;
  }
}
