// The list of saved conversations, and the ways in and out of it.
// The server checks and converts whatever comes in; demos/conversations/saved.py holds the format.

import { conversationFile } from "../kit/archive.js";
import { download } from "../kit/elements.js";
import { conversationKey } from "../kit/merge.js";
import { SavedList } from "../kit/saved-list.js";
import { newId } from "../kit/store.js";
import { attachmentIds, titleOf } from "./tree.js";

/** @import { Context } from "./main.js" */
/** @import { Attachment } from "./records.js" */
/** @import { Conversation } from "./tree.js" */

const VERSION_1_PREFIX = "quartet.chat.";

/** @param {Context} context */
export function savedPanel(context) {
  const { client, library, session, actions } = context;
  const list = new SavedList({
    client,
    noun: "conversation",
    open: actions.open,
    remove: actions.action((id) => library.remove(id)),
    rename: actions.action((id, title) => library.change(id, (conversation) => Object.assign(conversation, { title }))),
    async importFile(file) {
      const unused = newId();
      const id = await importConversation(context, file, unused);
      await actions.open(id);
      return id === unused;
    },
  });

  function draw() {
    const newestFirst = [...library.conversations.values()].sort((first, second) => second.updated - first.updated);
    const entries = newestFirst.map((conversation) => ({
      id: conversation.id,
      title: titleOf(conversation),
      text: () => conversation.messages.map((message) => message.content).join("\n"),
    }));
    const problem = library.hasUnsaved ? "unsaved" : library.isUnread ? "unread" : "";
    list.draw(entries, { openId: session.conversation.id, problem });
  }
  return { element: list.element, draw };
}

/** @param {Context} context */
export function exportOpen({ library, session: { conversation } }) {
  const name = titleOf(conversation).replace(/[^\p{L}\p{M}\p{N}]+/gu, " ");
  const file = conversationFile(conversation, attachmentIds(conversation).map(library.attachment));
  download(`${name.trim() || "conversation"}.json`, file);
}

/**
 * Returns the id of a saved conversation that is just the same, or else saves it under `id`.
 * That is a new one, so that it cannot overwrite a saved conversation that has since gone on.
 * @param {Context} context @param {Blob} file @param {string} id
 */
async function importConversation({ client, library }, file, id, updated = Date.now()) {
  /** @type {{ conversation: Conversation, attachments: Attachment[] }} */
  const { conversation, attachments } = await client.call("import", { file: await client.upload(file) });
  if (!conversation.messages.length) throw new Error("The conversation has no messages.");
  const key = conversationKey(conversation, (wanted) => attachments.find(({ id }) => id === wanted));
  for (const saved of library.conversations.values()) {
    if (saved.leaf !== conversation.leaf) continue;
    await library.loadAttachments(attachmentIds(saved));
    if (conversationKey(saved, library.attachment) === key) return saved.id;
  }
  for (const attachment of attachments) await library.addAttachment(attachment);
  await library.change(id, () => {}, { ...conversation, id, updated });
  return id;
}

/**
 * Version 1 kept chats in local storage. One leaves it only once its new form is saved.
 * One that cannot be moved is tried again at the next visit.
 * @param {Context} context
 */
export async function moveVersion1Chats(context) {
  for (const [key, text] of Object.entries(localStorage).filter(([key]) => key.startsWith(VERSION_1_PREFIX))) {
    try {
      const { updated = 0 } = JSON.parse(text);
      // Two pages that move it at once arrive at the same id.
      await importConversation(context, new Blob([text]), `${key.slice(VERSION_1_PREFIX.length)}-${updated}`, updated);
      if (!context.library.hasUnsaved) localStorage.removeItem(key);
    } catch (error) {
      console.warn(`${key} was left in local storage.`, error);
    }
  }
}
