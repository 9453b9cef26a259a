// The saved conversations of one tab, and their attachments.

import { Store } from "../kit/store.js";
import { attachmentIds } from "./tree.js";

/** @import { Attachment } from "./records.js" */
/** @import { Conversation } from "./tree.js" */
/** @typedef {Attachment & { pdf?: Blob }} StoredAttachment the file of a PDF, which is not exported */

// An attachment that no conversation holds may still be in another page's draft.
const DRAFT_LIFETIME_MS = 7 * 24 * 60 * 60 * 1000;
const MISSING = { ...textAttachment("Missing file", []), notice: "This browser no longer has the file." };

/** @param {string} name @param {Attachment["pages"]} pages @returns {Attachment} */
export function textAttachment(name, pages) {
  return { id: "", name, pages, notice: "", picture: "", mostly_text: true, detail: "auto", recording: "", cues: [] };
}

/** Attachments are stored apart, so that saving an answer as it streams does not write them again. */
export class Library {
  /** @type {Map<string, Conversation>} */
  conversations = new Map();
  isUnread = false; // the browser failed to read the list
  /** Called once `conversations` holds a change. @type {(id: string) => void} */
  onchange = () => {};
  /** @type {Map<string, Attachment>} */
  #loaded = new Map();
  /** @type {Store<Conversation>} */
  #conversations;
  /** @type {Store<Attachment & { added: number }>} */
  #attachments;

  /** @param {string} tab */
  constructor(tab) {
    this.#conversations = new Store(`${tab}.conversations`);
    this.#attachments = new Store(`${tab}.attachments`);
  }

  get hasUnsaved() {
    return this.#conversations.hasUnsaved || this.#attachments.hasUnsaved;
  }

  async load() {
    this.#conversations.watch(async (id) => this.#publish(id, await this.#conversations.get(id)));
    try {
      for (const conversation of await this.#conversations.all()) this.conversations.set(conversation.id, conversation);
    } catch {
      this.isUnread = true;
    }
  }

  /**
   * Apply `edit` to a conversation as it is stored now, whatever this page last saw of it.
   * Only a change that brings a `first` version can create one, so a deleted conversation stays deleted.
   * @param {string} id @param {(conversation: Conversation) => unknown} edit @param {Conversation} [first]
   */
  async change(id, edit, first) {
    const changed = await this.#conversations.update(id, (conversation = structuredClone(first)) => {
      if (conversation) edit(conversation);
      return conversation?.messages.length ? conversation : undefined;
    });
    this.#publish(id, changed);
    return changed;
  }

  /** @param {string} id */
  async remove(id) {
    const conversation = this.conversations.get(id);
    await this.change(id, (stored) => stored.messages.splice(0));
    if (conversation) await this.discardAttachments(attachmentIds(conversation));
  }

  /** One that has been loaded or added. @param {string} id @returns {StoredAttachment} */
  attachment = (id) => this.#loaded.get(id) ?? { ...MISSING, id };

  /** @param {string[]} ids */
  async loadAttachments(ids) {
    for (const id of ids.filter((id) => !this.#loaded.has(id))) {
      const stored = await this.#attachments.get(id).catch(() => undefined);
      if (stored) this.#loaded.set(id, stored);
    }
  }

  /** @param {Attachment} attachment */
  async addAttachment(attachment) {
    const { id } = attachment;
    this.#loaded.set(id, attachment);
    await this.#attachments.update(id, (stored) => ({ ...(stored ?? attachment), added: Date.now() }));
  }

  /** Delete those of `ids` that no conversation holds, and that were added `before`. @param {string[]} ids */
  async discardAttachments(ids, before = Infinity) {
    try {
      const held = new Set((await this.#conversations.all()).flatMap(attachmentIds));
      for (const id of ids.filter((id) => !held.has(id))) {
        await this.#attachments.update(id, (stored) => (stored && stored.added >= before ? stored : undefined));
        this.#loaded.delete(id);
      }
    } catch {
      // The conversations could not be read, so nothing is known to be unused. A later sweep tries again.
    }
  }

  /** Delete the attachments of drafts that were never sent. @param {string[]} draftIds of this page's, which stay */
  async sweep(draftIds) {
    const ids = await this.#attachments.ids().catch(() => []);
    const others = ids.filter((id) => !draftIds.includes(id));
    await this.discardAttachments(others, Date.now() - DRAFT_LIFETIME_MS);
  }

  /** @param {string} id @param {Conversation | undefined} conversation */
  #publish(id, conversation) {
    if (conversation) this.conversations.set(id, conversation);
    else this.conversations.delete(id);
    this.onchange(id);
  }
}
