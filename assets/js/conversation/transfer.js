// Conversations in and out: export, import, and the chats that version 1 left in local storage.
// The server checks and converts whatever comes in; demos/conversations/saved.py holds the format.

import { newId } from "../store.js";
import { download } from "./elements.js";
import { attachmentIds, titleOf } from "./tree.js";

const VERSION_1_PREFIX = "quartet.chat.";

export function exportConversation(library, conversation) {
  const { id, title, settings, leaf } = conversation;
  const messages = conversation.messages.map(({ html, progress, beat, ...message }) => message);
  const attachments = attachmentIds(conversation).map((id) => {
    const { added, ...attachment } = library.attachments.get(id);
    return attachment;
  });
  const saved = { format: "quartet-chat", version: 2, id, title, settings, messages, leaf, attachments };
  const name =
    titleOf(conversation)
      .replace(/[^\p{L}\p{M}\p{N}]+/gu, " ")
      .trim() || "conversation";
  download(`${name}.json`, JSON.stringify(saved, null, 2), "application/json");
}

/** Returns its id. That is a new one, so that it cannot overwrite a saved conversation that has since gone on. */
export async function importConversation(library, server, file, { id = newId(), updated = Date.now() } = {}) {
  const { conversation } = await server.result("import", {}, { file });
  const { attachments, ...record } = conversation;
  if (!record.messages.length) throw new Error("The conversation has no messages.");
  for (const attachment of attachments) await library.addAttachment(attachment);
  await library.change(id, () => {}, { ...record, id, updated });
  return id;
}

function version1Keys() {
  try {
    return Object.keys(localStorage).filter((key) => key.startsWith(VERSION_1_PREFIX));
  } catch {
    return []; // storage is blocked
  }
}

/** A chat leaves local storage only once its new form is saved. One that cannot be moved is tried at the next visit. */
export async function moveVersion1Chats(library, server) {
  for (const key of version1Keys()) {
    const text = localStorage.getItem(key);
    try {
      const { updated = 0 } = JSON.parse(text);
      // Two pages that move it at once arrive at the same id.
      const id = `${key.slice(VERSION_1_PREFIX.length)}-${updated}`;
      await importConversation(library, server, new Blob([text]), { id, updated });
      if (!library.hasUnsaved) localStorage.removeItem(key);
    } catch (error) {
      console.warn(`${key} was left in local storage.`, error);
    }
  }
}
