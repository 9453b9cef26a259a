// The saved conversations of one tab, and their attachments.

import { ForgivingStore } from "./storage.js";
import { attachmentIds } from "./tree.js";

// An attachment that no conversation holds may still be in another page's draft.
const DRAFT_LIFETIME_MS = 7 * 24 * 60 * 60 * 1000;

/**
 * Fires "change" with { id, elsewhere } once `conversations` holds a change, made on this page or another.
 * Attachments are stored apart, so that saving an answer as it streams does not write them again.
 */
export class Library extends EventTarget {
  conversations = new Map();
  attachments = new Map(); // those that have been loaded
  #conversationStore;
  #attachmentStore;

  constructor(tab) {
    super();
    this.#conversationStore = new ForgivingStore(`${tab}.conversations`);
    this.#attachmentStore = new ForgivingStore(`${tab}.attachments`);
  }

  get hasUnsaved() {
    return this.#conversationStore.hasUnsaved || this.#attachmentStore.hasUnsaved;
  }

  async load() {
    this.#conversationStore.watch(async (id) => {
      this.#publish(id, await this.#conversationStore.get(id), { elsewhere: true });
    });
    for (const conversation of await this.#conversationStore.all()) {
      this.conversations.set(conversation.id, conversation);
    }
  }

  /**
   * Apply `edit` to a conversation as it is stored now, whatever this page last saw of it.
   * Only a change that brings a `first` version can create one, so a deleted conversation stays deleted.
   */
  async change(id, edit, first) {
    const changed = await this.#conversationStore.update(id, (stored) => {
      const conversation = stored ?? structuredClone(first);
      if (conversation) edit(conversation);
      return conversation?.messages.length ? conversation : undefined;
    });
    this.#publish(id, changed, { elsewhere: false });
    return changed;
  }

  /** Delete a conversation, and those of its attachments that are not held elsewhere or in `draftIds`. */
  async remove(conversation, draftIds) {
    await this.change(conversation.id, (stored) => (stored.messages = []));
    await this.discardAttachments(attachmentIds(conversation).filter((id) => !draftIds.includes(id)));
  }

  async addAttachment(attachment) {
    const added = { ...attachment, added: Date.now() };
    this.attachments.set(attachment.id, await this.#attachmentStore.update(attachment.id, (stored) => stored ?? added));
  }

  async loadAttachments(ids) {
    for (const id of ids.filter((id) => !this.attachments.has(id))) {
      const missing = { id, name: "Missing file", pages: [], notice: "This browser no longer has the file." };
      this.attachments.set(id, (await this.#attachmentStore.get(id)) ?? missing);
    }
  }

  async discardAttachments(ids) {
    for (const id of this.#unheld(ids)) {
      this.attachments.delete(id);
      await this.#attachmentStore.update(id, () => undefined);
    }
  }

  /** Delete the attachments of drafts that were never sent. */
  async sweep(draftIds) {
    const isRecent = (attachment) => attachment?.added > Date.now() - DRAFT_LIFETIME_MS;
    for (const id of this.#unheld(await this.#attachmentStore.ids())) {
      if (draftIds.includes(id)) continue;
      await this.#attachmentStore.update(id, (attachment) => (isRecent(attachment) ? attachment : undefined));
    }
  }

  #unheld(ids) {
    const held = new Set([...this.conversations.values()].flatMap(attachmentIds));
    return ids.filter((id) => !held.has(id));
  }

  #publish(id, conversation, { elsewhere }) {
    if (conversation) this.conversations.set(id, conversation);
    else this.conversations.delete(id);
    this.dispatchEvent(new CustomEvent("change", { detail: { id, elsewhere } }));
  }
}
