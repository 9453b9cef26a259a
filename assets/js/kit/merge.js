// How imported records join those that are saved. Nothing that is saved is lost, and nothing is saved twice.

/** @import { Attachment } from "../conversation/records.js" */
/** @import { Conversation, Message } from "../conversation/tree.js" */
/** @import { TranscriptRecord } from "../speech/records.js" */

/**
 * Two versions of a conversation as one tree. It is `saved` itself if `incoming` adds nothing.
 * Messages are only ever added, and only an unfinished answer grows or a finished one gets a vote, so two versions differ in nothing else.
 * @param {Conversation} saved @param {Conversation} incoming
 */
export function mergeConversation(saved, incoming) {
  const messages = new Map(saved.messages.map((message) => [message.id, message]));
  let hasGrown = false;
  for (const message of incoming.messages) {
    const known = messages.get(message.id);
    if (known && hasEnded(known) && hasEnded(message) && known.content !== message.content) {
      throw new Error("A saved conversation has its id but other words. Unzip this file, and import it by itself.");
    }
    if (known && !isFurther(message, known)) continue;
    messages.set(message.id, message);
    hasGrown = true;
  }
  if (!hasGrown) return saved;
  const { updated, leaf } = incoming.updated > saved.updated ? incoming : saved;
  return { ...saved, title: saved.title || incoming.title, updated, leaf, messages: [...messages.values()] };
}

/** @param {Message} message */
function hasEnded(message) {
  return message.state !== "unfinished";
}

/** @param {Message} message @param {Message} known another version of it */
function isFurther(message, known) {
  if (hasEnded(known)) return hasVote(message) && !hasVote(known);
  return hasEnded(message) || message.content.length > known.content.length;
}

/** @param {Message} message */
function hasVote({ pick, thumb, comment }) {
  return Boolean(pick || thumb || comment);
}

/** What two conversations have in common if they are one. @param {Conversation} conversation @param {(id: string) => Attachment | undefined} find */
export function conversationKey({ title, settings, messages }, find) {
  const held = (/** @type {string} */ id) => [
    find(id)?.name,
    find(id)?.picture,
    find(id)?.pages.map(({ text }) => text),
  ];
  const said = messages.map(({ id, parent, role, content, attachments }) => [
    id,
    parent,
    role,
    content,
    attachments.map(held),
  ]);
  return JSON.stringify([title, settings.model, settings.system, said]);
}

/** What two transcripts have in common if they are one, unedited since it was exported. @param {TranscriptRecord} record */
export function transcriptKey({ created, transcript }) {
  return JSON.stringify([
    created,
    transcript.segments.map(({ start, end, text, speaker }) => [start, end, text, speaker || ""]),
  ]);
}
