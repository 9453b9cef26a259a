// A conversation is a tree of messages, listed parents first. The branch on view is the one that ends at its `leaf`.
// Edit, Retry and Undo only add messages or move the leaf, so none of them can lose anything.
// Two answers side by side are children of one question, and the branch passes through one of them.

import { newId } from "../kit/store.js";

/**
 * @import { Choice, Conversation as Exported, Progress, SavedMessage } from "./records.js"
 * @typedef {{ closer?: boolean, choice?: Partial<Choice> }} Asking how an answer is asked for
 * @typedef {Asking & Partial<Omit<SavedMessage, keyof Asking> & { html: string, progress: Progress, heartbeat: number }>} Fields
 * @typedef {Fields & Pick<SavedMessage, "id" | "parent" | "role" | "content" | "attachments">} Message
 * @typedef {Omit<Exported, "messages" | "attachments">} Shared
 * @typedef {Shared & { id: string, updated: number, messages: Message[] }} Conversation
 */

/** @param {string[]} models the two that answer side by side, if any @returns {Conversation} */
export function blankConversation([model = "", rival = ""] = []) {
  return {
    id: newId(),
    title: "",
    settings: {
      model,
      rival,
      system: "",
      sampling: {},
      thinking: null,
      detail: "auto",
      compare: false,
      adaptation: null,
    },
    messages: [],
    leaf: null,
    updated: 0,
  };
}

/** @param {Conversation} conversation @param {string | null} id */
export function find(conversation, id) {
  return conversation.messages.find((message) => message.id === id);
}

/** Both sides of a pair, given either, or else the one message. @param {Conversation} conversation @param {string | null} id */
export function answersWith(conversation, id) {
  const pair = find(conversation, id)?.pair;
  return conversation.messages.filter((message) => (pair ? message.pair === pair : message.id === id));
}

/** False for the side of a pair that is not shown first: B, or A once B is picked. @param {Message} message */
export function isPreferred({ id, pair, pick }) {
  return !pair || (id === pair) !== (pick === "b");
}

/** The messages from the first one down to `leaf`. @param {Conversation} conversation */
export function branch(conversation, leaf = conversation.leaf) {
  const path = [];
  for (const message of conversation.messages.toReversed()) {
    if (message.id !== leaf) continue;
    path.push(message);
    leaf = message.parent;
  }
  return path.reverse();
}

/** Add a message, by default under the leaf. @param {Conversation} conversation @param {Fields} fields */
export function append(conversation, fields) {
  const { id = newId(), parent = conversation.leaf, role = "user" } = fields;
  conversation.messages.push({ content: "", attachments: [], ...fields, id, parent, role });
  conversation.leaf = id;
}

/** Show a message, and the newest after it. @param {Conversation} conversation @param {string} id */
export function showBranch(conversation, id) {
  /** @type {Set<string | null>} */
  const below = new Set();
  for (const message of conversation.messages) {
    if (message.id !== id && !below.has(message.parent)) continue;
    below.add(message.id);
    if (message.id === id || isPreferred(message)) conversation.leaf = message.id;
  }
}

/**
 * The first message with a word of a search that is not on view, or else the first on view with any of the words.
 * @param {Conversation} conversation @param {string[]} words @param {(text: string) => string} fold as the words were
 */
export function searchHit(conversation, words, fold) {
  const onView = branch(conversation);
  const hitsIn = (/** @type {Message} */ { content }) => words.filter((word) => fold(content).includes(word));
  const seen = onView.flatMap(hitsIn);
  const hidden = conversation.messages.find((message) => hitsIn(message).some((word) => !seen.includes(word)));
  return hidden ?? onView.find((message) => hitsIn(message).length);
}

/**
 * Take out an answer and its question, unless something else has been built on them.
 * @param {Conversation} conversation @param {string} answerId
 */
export function retract(conversation, answerId) {
  const question = find(conversation, find(conversation, answerId)?.parent ?? null);
  const leaving = [question, ...answersWith(conversation, answerId)];
  const others = conversation.messages.filter((message) => !leaving.includes(message));
  if (!question || others.some(({ parent }) => leaving.some((message) => message?.id === parent))) return;
  conversation.messages = others;
  if (!find(conversation, conversation.leaf)) conversation.leaf = question.parent;
}

/** @param {Conversation} conversation */
export function attachmentIds(conversation) {
  return [...new Set(conversation.messages.flatMap((message) => message.attachments))];
}

/** The visitor's name for it, or else its first question as it now stands. @param {Conversation} conversation */
export function titleOf(conversation) {
  const first = branch(conversation)[0] ?? conversation.messages.findLast(({ parent }) => !parent);
  // "Summarise this document." alone would name many conversations alike.
  const words = [first?.file_name, first?.content.trim()].filter(Boolean).join(": ");
  return conversation.title || [...words.slice(0, 160)].slice(0, 80).join("") || "Untitled";
}
