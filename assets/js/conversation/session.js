// The conversation that is open in one tab of one page, and everything that the visitor can do to it.

import { newId } from "../store.js";
import { TabMemory } from "./storage.js";
import { plan } from "./subject.js";
import { append, attachmentIds, blankConversation, branch, find, retract, showBranch } from "./tree.js";

// A page that is writing an answer saves it at least once a second.
const SILENCE_MS = 3500;

/** A question got no answer at all, so it was taken back out of the conversation. */
export class Unanswered extends Error {}

/**
 * Fires "change" when there is something new to draw.
 * An answer is stored as "unfinished" until it ends, so one that a reload or a crash cuts short needs no repair.
 */
export class Session extends EventTarget {
  conversation = blankConversation();
  #library;
  #server;
  #models;
  #memory;
  #openId;
  #job = null; // { id, controller } of the answer that this page is writing
  #elsewhere = null; // { id, timer } of the answer that another page is writing

  constructor({ tab, library, server, models }) {
    super();
    this.#library = library;
    this.#server = server;
    this.#models = models;
    this.#memory = new TabMemory(`${tab}-open`);
    this.#openId = this.conversation.id;
    library.addEventListener("change", ({ detail }) => detail.id === this.#openId && this.#follow(detail));
  }

  /** The id of the answer that is being written, here or on another page. */
  get writing() {
    return (this.#job ?? this.#elsewhere)?.id;
  }

  /** The messages down to `leaf`, with records for their attachments. */
  messages(leaf = this.conversation.leaf, conversation = this.conversation) {
    const record = (id) => this.#library.attachments.get(id);
    return branch(conversation, leaf).map((message) => ({ ...message, attachments: message.attachments.map(record) }));
  }

  /** Go back to what was open before the page was reloaded. */
  async resume() {
    const { id, settings } = this.#memory.read() ?? {};
    if (this.#library.conversations.has(id)) await this.open(id);
    else this.startNew(settings);
  }

  async open(id) {
    if (id === this.#openId) return;
    this.#leaveFor(id);
    await this.#follow({ elsewhere: false });
  }

  startNew(settings) {
    const blank = blankConversation();
    this.#leaveFor(blank.id);
    this.#show({ ...blank, settings: settings ?? blank.settings });
  }

  /** `edit` alters the settings in place. */
  configure(edit) {
    if (this.conversation.messages.length || this.#job) return this.#change(({ settings }) => edit(settings));
    edit(this.conversation.settings);
    return this.#show(this.conversation);
  }

  showBranch(id) {
    return this.#change((conversation) => showBranch(conversation, id));
  }

  /** Step back to before the last question, and return that question. */
  async undo() {
    const question = branch(this.conversation).findLast((message) => message.role === "user");
    await this.#change((conversation) => (conversation.leaf = question.parent));
    return question;
  }

  /** Throws Unanswered if it fails before the first word. */
  ask(content, attachments) {
    const fileName = this.#library.attachments.get(attachments[0])?.name;
    const addQuestion = (conversation) => {
      // "Summarise this document." alone would name many conversations alike.
      if (fileName && !conversation.messages.length) conversation.title = `${fileName}: ${content}`.slice(0, 80);
      append(conversation, { role: "user", content, attachments });
    };
    return this.#answer(addQuestion, { retractable: true });
  }

  edit(question, content) {
    return this.#answer((conversation) => {
      conversation.leaf = question.parent;
      append(conversation, { role: "user", content, attachments: find(conversation, question.id).attachments });
    });
  }

  /** Answer the question with this id once more. */
  retry(questionId, { closer = false } = {}) {
    return this.#answer((conversation) => (conversation.leaf = questionId), { closer });
  }

  stop() {
    this.#job?.controller.abort();
    if (this.#elsewhere) this.#save(this.#openId, this.#elsewhere.id, { state: "stopped" });
  }

  async #answer(prepare, { closer = false, retractable = false } = {}) {
    if (this.writing) return;
    const { id, messages } = this.conversation;
    const job = { id: newId(), controller: new AbortController() };
    const begin = (conversation) => {
      prepare(conversation);
      append(conversation, { id: job.id, role: "assistant", state: "unfinished", closer });
      conversation.updated = Date.now();
    };
    this.#job = job;
    try {
      const conversation = await this.#library.change(id, begin, messages.length ? undefined : this.conversation);
      if (!conversation) throw new Unanswered("This conversation was deleted on another page.");
      await this.#write(conversation, job, closer).catch((error) => this.#end(conversation, job, error, retractable));
    } finally {
      if (this.#job === job) this.#job = null;
      this.dispatchEvent(new Event("change"));
    }
  }

  async #write(conversation, job, closer) {
    await this.#library.loadAttachments(attachmentIds(conversation));
    const asked = this.messages(find(conversation, job.id).parent, conversation);
    const { request, noted } = plan(asked, conversation.settings, this.#models, { closer });
    for await (const frame of this.#server.call("answer", request, { signal: job.controller.signal })) {
      const answer = await this.#save(conversation.id, job.id, { ...noted, ...frame, beat: Date.now() });
      if (answer?.state !== "unfinished") return; // it is complete, or another page has stopped or deleted it
    }
  }

  async #end({ id, settings }, job, error, retractable) {
    const ending = job.controller.signal.aborted ? { state: "stopped" } : { state: "failed", error: error.message };
    const answer = await this.#save(id, job.id, ending);
    if (!retractable || answer?.state !== "failed" || answer.content || answer.reasoning) {
      if (error.name === "SignedOut") throw error;
      return;
    }
    const wasOpen = id === this.#openId;
    const remaining = await this.#library.change(id, (conversation) => retract(conversation, job.id));
    if (wasOpen && !remaining) this.startNew(settings);
    throw new Unanswered(error.message, { cause: error });
  }

  /** Add to an answer that is still unfinished. Returns it as it is stored. */
  async #save(conversationId, answerId, fields) {
    const saved = await this.#library.change(conversationId, (conversation) => {
      const answer = find(conversation, answerId);
      if (answer?.state === "unfinished") Object.assign(answer, fields);
    });
    return saved && find(saved, answerId);
  }

  #change(edit) {
    return this.#library.change(this.#openId, edit);
  }

  #leaveFor(id) {
    this.#job?.controller.abort();
    this.#job = null;
    this.#heardOf(null);
    this.#openId = id;
  }

  /** Show the open conversation as the library has it now. */
  async #follow({ elsewhere }) {
    const conversation = this.#library.conversations.get(this.#openId);
    if (!conversation) return this.startNew();
    await this.#library.loadAttachments(attachmentIds(conversation));
    if (conversation !== this.#library.conversations.get(this.#openId)) return; // a later change will be shown
    const last = find(conversation, conversation.leaf);
    if (last?.state !== "unfinished") this.#heardOf(null);
    else if (elsewhere && last.beat !== find(this.conversation, last.id)?.beat) this.#heardOf(last.id);
    this.#show(conversation);
  }

  #heardOf(id) {
    clearTimeout(this.#elsewhere?.timer);
    const giveUp = () => {
      this.#elsewhere = null;
      this.dispatchEvent(new Event("change"));
    };
    this.#elsewhere = id && { id, timer: setTimeout(giveUp, SILENCE_MS) };
  }

  #show(conversation) {
    this.conversation = conversation;
    const { id, messages, settings } = conversation;
    this.#memory.write(messages.length ? { id } : { settings });
    this.dispatchEvent(new Event("change"));
  }
}
