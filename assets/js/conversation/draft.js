// The message that has not been sent yet: its text, and files that are read or being read.

import { newId } from "../store.js";
import { TabMemory } from "./storage.js";

/** Fires "change". It is kept apart from the conversation, and outlives a reload. */
export class Draft extends EventTarget {
  text = "";
  files = []; // { id, name, attachment (once it is read), progress, controller, reading }
  #library;
  #server;
  #memory;
  #prepare;
  #preparing = new Set(); // files whose work ahead of the question is still running

  /** `prepare(attachment)` gives the form in which the server should get it ready, or nothing. */
  constructor({ tab, library, server, prepare }) {
    super();
    this.#library = library;
    this.#server = server;
    this.#memory = new TabMemory(`${tab}-draft`);
    this.#prepare = prepare;
  }

  get attachments() {
    return this.files.map((file) => file.attachment).filter(Boolean);
  }

  get ids() {
    return this.attachments.map((attachment) => attachment.id);
  }

  resume() {
    const { text = "", ids = [] } = this.#memory.read() ?? {};
    return this.putBack(text, ids);
  }

  write(text) {
    this.text = text;
    this.#changed();
  }

  /** Return a message to the draft, in front of whatever has been typed since. */
  async putBack(text, ids) {
    this.text = [text, this.text].filter(Boolean).join("\n");
    await this.#library.loadAttachments(ids);
    for (const id of ids.filter((id) => !this.ids.includes(id))) {
      const attachment = this.#library.attachments.get(id);
      this.files.push({ id, name: attachment.name, attachment, controller: new AbortController() });
    }
    this.#changed();
  }

  /** Attach a file, or one of the server's examples by its place in their list. */
  attach(name, { file, example }) {
    return this.#add(name, async (options) => {
      const { attachment } = await this.#server.result("read", { name, example }, { file, ...options });
      return attachment;
    });
  }

  /** Attach text that needs no reading, such as a transcript. */
  attachPages(name, pages) {
    return this.#add(name, async () => ({ name, pages, notice: "", picture: "", mostly_text: true }));
  }

  remove(file) {
    file.controller.abort();
    this.files = this.files.filter((other) => other !== file);
    this.#changed();
    return this.#library.discardAttachments([file.id]);
  }

  /** Wait for the files that are being read. False if one of them failed or was removed. */
  async whenRead() {
    const read = await Promise.all(this.files.map((file) => file.reading ?? true));
    return read.every(Boolean) && (this.files.every((file) => file.attachment) || this.whenRead());
  }

  /** Hand over the files for sending. The question takes over the encoding of pictures, whose tiles stay cached. */
  takeFiles() {
    const ids = this.ids;
    for (const file of this.files) {
      if (file.attachment.picture) file.controller.abort();
    }
    this.files = [];
    this.#changed();
    return ids;
  }

  /** Stop getting files ready for a question. They stay attached. */
  stopPreparing() {
    for (const file of this.#preparing) file.controller.abort();
  }

  async #add(name, read) {
    const file = { id: newId(), name, progress: { stage: "Reading" }, controller: new AbortController() };
    const { signal } = file.controller;
    const onProgress = (progress) => {
      file.progress = progress;
      this.#changed();
    };
    // One at a time, since a browser keeps only six connections to a server.
    const earlier = Promise.all(this.files.map((other) => other.reading));
    const reading = earlier.then(async () => {
      const attachment = { ...(await read({ signal, onProgress })), id: file.id };
      signal.throwIfAborted();
      await this.#library.addAttachment(attachment);
      file.attachment = attachment;
      this.#getReady(file, { signal, onProgress });
    });
    file.reading = reading.then(() => true).catch(() => false);
    this.files.push(file);
    this.#changed();
    await reading.catch((error) => {
      if (signal.aborted) return;
      this.remove(file);
      throw new Error(error.message.includes(name) ? error.message : `${name}: ${error.message}`, { cause: error });
    });
  }

  #getReady(file, options) {
    const earlier = Promise.all([...this.#preparing].map((other) => other.preparing));
    this.#preparing.add(file);
    options.onProgress(null);
    file.preparing = earlier.then(async () => {
      const sent = this.#prepare(file.attachment);
      // Whatever goes wrong here goes wrong again with the question, and is shown then.
      if (sent) await this.#server.result("prepare", sent, options).catch(() => {});
      this.#preparing.delete(file);
      file.isReady = !options.signal.aborted;
      options.onProgress(null);
    });
  }

  #changed() {
    this.#memory.write({ text: this.text, ids: this.ids });
    this.dispatchEvent(new Event("change"));
  }
}
