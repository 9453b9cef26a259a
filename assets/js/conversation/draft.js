// What has been typed or attached and not yet sent. It belongs to one browser tab, and outlives a reload.

import { messageOf } from "../kit/elements.js";
import { newId, TabMemory } from "../kit/store.js";

/**
 * @import { Library } from "./library.js"
 * @import { Attachment, Progress } from "./records.js"
 * @typedef {{ name: string, job: AbortController, attachment?: Attachment, progress?: Progress, isReady?: boolean }}
 *   DraftFile
 */

/** @param {Attachment} attachment */
function contentOf({ name, picture, pages }) {
  return JSON.stringify([name, picture, pages]);
}

/** @param {Attachment} attachment @returns {DraftFile} */
function fileOf(attachment) {
  return { name: attachment.name, attachment, job: new AbortController() };
}

export class Draft {
  text = "";
  /** @type {DraftFile[]} */
  files = [];
  /** New wordings of earlier questions, by conversation and message. @type {Record<string, string | undefined>} */
  edits = {};
  onchange = () => {};
  #library;
  #prepare;
  /** @type {TabMemory<{ text: string, ids: string[], unread?: string[], edits?: Draft["edits"] }>} */
  #memory;
  // Each queue takes one file at a time, since a browser keeps only six connections to a server.
  #reading = Promise.resolve();
  #preparing = Promise.resolve();
  #unprepared = new AbortController();

  /**
   * @param {string} tab @param {Library} library
   * @param {(attachment: Attachment, signal: AbortSignal) => AsyncIterable<Progress>} prepare ahead of the question
   */
  constructor(tab, library, prepare) {
    this.#library = library;
    this.#prepare = prepare;
    this.#memory = new TabMemory(`${tab}-draft`);
  }

  get attachments() {
    return this.files.flatMap((file) => file.attachment ?? []);
  }

  get ids() {
    return this.attachments.map((attachment) => attachment.id);
  }

  /** Returns the names of the files that had not been read when the page was reloaded. */
  async resume() {
    const { text = "", ids = [], unread = [], edits = {} } = this.#memory.read() ?? {};
    await this.#library.loadAttachments(ids);
    Object.assign(this, { text, edits, files: ids.map((id) => fileOf(this.#library.attachment(id))) });
    this.#changed();
    return unread;
  }

  /** @param {string} text */
  write(text) {
    this.text = text;
    this.#changed();
  }

  /** @param {string} key @param {string} [text] none ends the edit */
  edit(key, text) {
    this.edits[key] = text;
    this.#changed();
  }

  /**
   * Return a message to the draft, in front of whatever has been typed since, unless it is there already.
   * @param {string} text @param {Attachment[]} attachments
   */
  async putBack(text, attachments) {
    if (!`\n${this.text}\n`.includes(`\n${text}\n`)) this.write([text, this.text].filter(Boolean).join("\n"));
    const present = this.attachments.map(contentOf);
    const absent = attachments.filter((attachment) => !present.includes(contentOf(attachment)));
    // Copies, which stay when the conversation is deleted.
    const copies = absent.map((attachment) => ({ ...attachment, id: newId() }));
    this.files.push(...copies.map(fileOf));
    for (const copy of copies) await this.#library.addAttachment(copy);
    this.#changed();
  }

  /** @param {string} name @param {(signal: AbortSignal) => AsyncIterable<Progress | Attachment> | Attachment[]} read */
  async attach(name, read) {
    /** @type {DraftFile} */
    const file = { name, progress: { stage: "Reading", fraction: null }, job: new AbortController() };
    const reading = this.#reading.then(async () => {
      for await (const frame of read(file.job.signal)) {
        if ("stage" in frame) this.#update(file, { progress: frame });
        else await this.#keep(file, { ...frame, id: newId() });
      }
    });
    this.#reading = reading.catch(() => {});
    this.files.push(file);
    this.#changed();
    await reading.catch((error) => {
      if (file.job.signal.aborted) return;
      // It stays in the tab's memory for now, since a reload that breaks the connection also looks like this.
      this.files = this.files.filter((other) => other !== file);
      this.onchange();
      const cause = messageOf(error);
      throw new Error(cause.includes(name) ? cause : `${name}: ${cause}`, { cause: error });
    });
  }

  /** @param {DraftFile} file */
  remove(file) {
    file.job.abort();
    this.files = this.files.filter((other) => other !== file);
    this.#changed();
    if (file.attachment) this.#library.discardAttachments([file.attachment.id]);
  }

  /** Wait for the files that are being read. False if one of them failed or was removed. @returns {Promise<boolean>} */
  async whenRead() {
    const unread = this.files.filter((file) => !file.attachment);
    if (!unread.length) return true;
    await this.#reading;
    return unread.every((file) => file.attachment && this.files.includes(file)) && this.whenRead();
  }

  /** It has been sent. The question takes over the encoding of pictures, whose tiles stay cached. */
  clear({ keepText = false }) {
    for (const file of this.files.splice(0)) if (file.attachment?.picture) file.job.abort();
    this.write(keepText ? this.text : "");
  }

  /** Stop getting files ready for a question, whether they were sent or are still attached. */
  stopPreparing() {
    this.#unprepared.abort();
    this.#unprepared = new AbortController();
  }

  /** @param {DraftFile} file @param {Attachment} attachment */
  async #keep(file, attachment) {
    await this.#library.addAttachment(attachment);
    this.#update(file, { attachment, progress: undefined });
    const signal = AbortSignal.any([file.job.signal, this.#unprepared.signal]);
    const prepare = async () => {
      for await (const progress of this.#prepare(attachment, signal)) this.#update(file, { progress });
    };
    const end = () => this.#update(file, { progress: undefined, isReady: !signal.aborted });
    // Whatever goes wrong here goes wrong again with the question, and is shown then.
    this.#preparing = this.#preparing.then(prepare).then(end, end);
  }

  /** @param {DraftFile} file @param {Partial<DraftFile>} fields */
  #update(file, fields) {
    Object.assign(file, fields);
    this.#changed();
  }

  #changed() {
    const unread = this.files.filter((file) => !file.attachment).map((file) => file.name);
    this.#memory.write({ text: this.text, ids: this.ids, unread, edits: this.edits });
    this.onchange();
  }
}
