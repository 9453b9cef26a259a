// A conversation is a tree of messages, listed parents first. The branch on view is the one that ends at its `leaf`.
// Edit, Retry and Undo only add messages or move the leaf, so none of them can lose anything.

import { newId } from "../store.js";

export function blankConversation() {
  const settings = { model: "", system: "", sampling: {}, thinking: null, detail: "auto", compare: false };
  return { id: newId(), title: "", settings, messages: [], leaf: null };
}

export function find(conversation, id) {
  return conversation.messages.find((message) => message.id === id);
}

export function children(conversation, id) {
  return conversation.messages.filter((message) => message.parent === id);
}

/** The messages from the first one down to `leaf`. */
export function branch(conversation, leaf = conversation.leaf) {
  const byId = new Map(conversation.messages.map((message) => [message.id, message]));
  const path = [];
  for (let message = byId.get(leaf); message; message = byId.get(message.parent)) path.push(message);
  return path.reverse();
}

/** Add a message under the leaf, and make it the leaf. */
export function append(conversation, fields) {
  const message = { id: newId(), parent: conversation.leaf, content: "", attachments: [], ...fields };
  conversation.messages.push(message);
  conversation.leaf = message.id;
}

/** Bring a message into view, with the newest messages that followed it. */
export function showBranch(conversation, id) {
  const below = new Set([id]);
  conversation.leaf = id;
  for (const message of conversation.messages) {
    if (!below.has(message.parent)) continue;
    below.add(message.id);
    conversation.leaf = message.id;
  }
}

/** Take out a question that got no answer, unless something has been built on it since. */
export function retract(conversation, answerId) {
  const answer = find(conversation, answerId);
  const question = find(conversation, answer.parent);
  if (children(conversation, question.id).length > 1 || children(conversation, answer.id).length) return;
  conversation.messages = conversation.messages.filter((message) => message !== question && message !== answer);
  if (conversation.leaf === answer.id) conversation.leaf = question.parent;
}

export function attachmentIds(conversation) {
  return [...new Set(conversation.messages.flatMap((message) => message.attachments))];
}

export function titleOf(conversation) {
  return conversation.title || conversation.messages[0]?.content.trim().slice(0, 80) || "Untitled";
}
