/** @import { Client } from "../kit/client.js" */
import { fileUrl, persist } from "../kit/client.js";
import { Store } from "../kit/store.js";

const MAX_SAVED_BYTES = 500e6;

/**
 * `copy` is there when browsers cannot play the original: a Blob, or for a large one its address on the server.
 * @typedef {{ id: string, original?: Blob, copy?: Blob | string, preparing?: boolean }} Recording
 */

/** Each transcript's recording, under its id. Large files are not saved, and last as long as the page. */
export class Recordings {
  onChange = () => {};
  /** @type {Store<Recording>} */
  #store = new Store("recordings");
  /** @type {Map<string, Recording>} */
  #held = new Map();
  #client;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    this.#store.watch((id) => {
      this.#held.delete(id);
      this.onChange();
    });
  }

  /** @param {string} id @returns {Promise<Recording>} */
  async get(id) {
    return this.#held.get(id) ?? (await this.#store.get(id).catch(() => null)) ?? { id };
  }

  /** @param {Recording} recording */
  async put(recording) {
    const { id, original, copy } = recording;
    this.#held.set(id, recording);
    this.onChange();
    await this.#store.put({ id, original: ifSmall(original), copy: ifSmall(copy) });
  }

  /** @param {string} id */
  remove(id) {
    this.#held.delete(id);
    return this.#store.remove(id);
  }

  /**
   * Have the server make a copy that plays, if the recording does not. A new file is kept only if it is a recording.
   * @param {string} id @param {number | null} track @param {Blob | string} source a new file, or the recording's path
   */
  async prepare(id, track, source) {
    let recording = await this.get(id);
    this.#held.set(id, { ...recording, preparing: true });
    this.onChange();
    try {
      const request = { path: source instanceof Blob ? await this.#client.upload(source) : source, track };
      const [made, bytes] = (await persist(() => this.#client.call("playable_copy", request))) ?? [];
      const copy = made && (bytes > MAX_SAVED_BYTES ? fileUrl(made) : await persist(() => this.#client.download(made)));
      recording = { id, original: source instanceof Blob ? source : recording.original, copy };
    } finally {
      const wasRemoved = !this.#held.has(id);
      if (!wasRemoved) await this.put({ ...recording, preparing: false });
    }
  }
}

/** @param {Blob | string} [file] */
function ifSmall(file) {
  return file instanceof Blob && file.size <= MAX_SAVED_BYTES ? file : undefined;
}
