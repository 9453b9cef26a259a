// The conversation that is open in one tab of one page, and the answer that is being written in it.

import { messageOf } from "../kit/elements.js";
import { newId, TabMemory } from "../kit/store.js";
import { answersWith, append, attachmentIds, blankConversation, branch, retract } from "./tree.js";

/** @import { Client } from "../kit/client.js" */
/** @import { Library, StoredAttachment } from "./library.js" */
/** @import { ConversationSettings } from "./records.js" */
/** @import { Asking, Conversation, Fields, Message } from "./tree.js" */

/** @typedef {Fields & { sides?: Fields[], pixels_needed?: string[] }} Frame what is new of an answer, or of each side */

const HEARTBEAT_MS = 1000; // how often a page that is writing an answer tells the others so
const SILENCE_MS = 3500; // after which they take it to be gone

/** An attachment as the server takes it. @param {StoredAttachment} attachment @param {boolean} withPixels */
export function asSent({ picture, pages, pdf, cues, ...rest }, withPixels) {
  const texts = pages.map(({ label, text }) => ({ label, text }));
  return { ...rest, pages: texts, is_picture: Boolean(picture), picture: withPixels ? picture : "" };
}

/** @param {Message} answer */
function isUnfinished({ state }) {
  return state === "unfinished";
}

/** An answer is stored as "unfinished" until it ends, so one that a reload or a crash cuts short needs no repair. */
export class Session {
  conversation = blankConversation();
  onchange = () => {};
  #openId = this.conversation.id;
  #library;
  #client;
  #compared;
  /** @type {TabMemory<{ id?: string, settings?: ConversationSettings }>} */
  #memory;
  /** Of the answer that this page is writing. @type {{ id: string, job: AbortController } | null} */
  #writing = null;
  #loaded = Date.now(); // an earlier heartbeat may be this page's own, from before a reload
  #silence = 0; // a timer

  /** @param {string} tab @param {Library} library @param {Client} client @param {string[]} compared at first */
  constructor(tab, library, client, compared) {
    this.#compared = compared;
    this.#library = library;
    this.#client = client;
    this.#memory = new TabMemory(`${tab}-open`);
    library.onchange = (id) => (id === this.#openId ? this.#follow() : this.onchange());
  }

  /** The id of the answer or the pair that is being written, here or on another page. */
  get writing() {
    const { id, pair, heartbeat = 0 } = answersWith(this.conversation, this.conversation.leaf).find(isUnfinished) ?? {};
    const isAlive = heartbeat > Math.max(this.#loaded, Date.now() - SILENCE_MS);
    return this.#writing?.id ?? (isAlive ? pair || id : undefined);
  }

  /** Go back to what was open before the page was reloaded. */
  async resume() {
    const { id, settings } = this.#memory.read() ?? {};
    await (id ? this.open(id) : this.startNew(settings));
  }

  /** @param {string} id */
  async open(id) {
    if (id !== this.#openId) this.#leaveFor(id);
    await this.#follow();
  }

  /** @param {ConversationSettings} [settings] */
  startNew(settings) {
    const blank = blankConversation(this.#compared);
    this.#leaveFor(blank.id);
    this.#show({ ...blank, settings: settings ?? blank.settings });
  }

  /** Alter the open conversation in place. @param {(conversation: Conversation) => unknown} edit */
  async change(edit) {
    if (this.conversation.messages.length || this.writing) return this.#library.change(this.#openId, edit);
    edit(this.conversation); // one with no messages is not saved
    return this.#show(this.conversation);
  }

  /** Take a question and its answer back out. @param {string} id of their conversation @param {string} answerId */
  async retract(id, answerId) {
    const { id: openId, settings } = this.conversation;
    const remaining = await this.#library.change(id, (conversation) => retract(conversation, answerId));
    if (id === openId && !remaining) this.startNew(settings);
  }

  /**
   * Answer the question that `choose` makes the leaf. Returns the answer as it ended, and the error if it failed.
   * @param {(conversation: Conversation) => unknown} choose @param {Asking} [asking]
   * @param {Session["frames"]} [frames] where the answer comes from
   * @returns {Promise<{ answer?: Message, error?: unknown }>}
   */
  async answer(choose, asking, frames = this.frames.bind(this)) {
    if (this.writing) return {};
    const { id, messages } = this.conversation;
    const writing = { id: newId(), job: new AbortController() };
    const begin = (/** @type {Conversation} */ conversation) => {
      choose(conversation);
      const pair = conversation.settings.rival ? writing.id : "";
      const parent = conversation.leaf;
      for (const id of pair ? [writing.id, newId()] : [writing.id]) {
        append(conversation, {
          ...asking,
          id,
          parent,
          pair,
          role: "assistant",
          state: "unfinished",
          heartbeat: Date.now(),
        });
      }
      conversation.leaf = writing.id;
      conversation.updated = Date.now();
    };
    this.#writing = writing;
    try {
      const conversation = await this.#library.change(id, begin, messages.length ? undefined : this.conversation);
      if (!conversation) throw new Error("This conversation was deleted on another page.");
      return await this.#write(conversation.id, writing.id, writing.job, frames(conversation, writing.job.signal));
    } catch (error) {
      return { error };
    } finally {
      if (this.#writing === writing) this.#writing = null;
      this.onchange();
    }
  }

  async stop() {
    if (this.#writing) this.#writing.job.abort();
    else if (this.writing) await this.#save(this.#openId, this.writing, { state: "stopped" });
  }

  /** @param {string} id @param {string} answerId @param {AbortController} job @param {AsyncIterable<Frame>} frames */
  async #write(id, answerId, job, frames) {
    const save = async (/** @type {Frame} */ frame) => {
      const answers = await this.#save(id, answerId, { ...frame, heartbeat: Date.now() });
      if (!answers.some(isUnfinished)) job.abort(); // it is complete, or another page has stopped or deleted it
      return answers.find(({ content }) => content) ?? answers.at(0);
    };
    const heartbeat = setInterval(() => save({}), HEARTBEAT_MS);
    try {
      for await (const frame of frames) await save(frame);
      return { answer: await save({}) };
    } catch (error) {
      if (job.signal.aborted) return { answer: await save({ state: "stopped" }) };
      return { answer: await save({ state: "failed", error: messageOf(error) }), error };
    } finally {
      clearInterval(heartbeat);
    }
  }

  /**
   * The server's answer in the leaf of `conversation`. It is sent only those pictures that it asks for.
   * @param {Conversation} conversation @param {AbortSignal} signal @param {string[]} pictureIds
   * @returns {AsyncGenerator<Frame>}
   */
  async *frames(conversation, signal, action = "answer", pictureIds = []) {
    await this.#library.loadAttachments(attachmentIds(conversation));
    const sent = (/** @type {string} */ id) => asSent(this.#library.attachment(id), pictureIds.includes(id));
    const messages = branch(conversation);
    const { closer, choice, pair } = messages.pop() ?? {};
    const turns = messages.map(({ role, content, attachments }) => ({
      role,
      content,
      attachments: attachments.map(sent),
    }));
    const question = { turns, settings: conversation.settings, closer, choice };
    /** @type {AsyncGenerator<Frame>} */
    const frames = this.#client.stream(pair ? "compare" : action, { question }, { signal });
    for await (const frame of frames) {
      if (frame.pixels_needed)
        yield* this.frames(conversation, signal, action, [...pictureIds, ...frame.pixels_needed]);
      else yield frame;
    }
  }

  /** Add to the answer, or those of its pair, that are unfinished. @param {string} id @param {string} answerId @param {Frame} frame */
  async #save(id, answerId, { sides = [], ...fields }) {
    const saved = await this.#library.change(id, (conversation) => {
      for (const [side, answer] of answersWith(conversation, answerId).entries()) {
        if (isUnfinished(answer)) Object.assign(answer, fields, sides[side]);
      }
    });
    return saved ? answersWith(saved, answerId) : [];
  }

  /** @param {string} id */
  #leaveFor(id) {
    this.#writing?.job.abort();
    this.#writing = null;
    this.#openId = id;
  }

  /** Show the open conversation as the library has it now. */
  async #follow() {
    const conversation = this.#library.conversations.get(this.#openId);
    if (!conversation) return this.startNew();
    await this.#library.loadAttachments(attachmentIds(conversation));
    if (conversation !== this.#library.conversations.get(this.#openId)) return; // a later change will be shown
    this.#show(conversation);
  }

  /** @param {Conversation} conversation */
  #show(conversation) {
    this.conversation = conversation;
    const { id, messages, settings } = conversation;
    this.#memory.write(messages.length ? { id } : { settings });
    clearTimeout(this.#silence);
    if (this.writing) this.#silence = setTimeout(() => this.onchange(), SILENCE_MS);
    this.onchange();
  }
}
