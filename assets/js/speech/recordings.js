import { Store, newId } from "../store.js";
import { addressOf } from "./server.js";

const MAX_SAVED_BYTES = 500e6;

/**
 * The recording of each transcript, under the transcript's id: `{ original, copy, preparing }`.
 *
 * `copy` is there when browsers cannot play the original: a Blob, or for a large one its address on the server.
 * Large files are not saved, and last as long as the page.
 */
export class Recordings {
  #store = new Store("recordings");
  #held = new Map();
  #listeners = [];
  #server;

  constructor(server) {
    this.#server = server;
  }

  /** Call `listener(id)` after a recording has changed. */
  watch(listener) {
    this.#listeners.push(listener);
  }

  async get(id) {
    return this.#held.get(id) ?? (await this.#store.get(id).catch(() => null)) ?? {};
  }

  async put(id, recording) {
    this.#hold(id, recording);
    const saved = { id, original: ifSmall(recording.original), copy: ifSmall(recording.copy) };
    // Without it the transcript still opens, and the player asks for the recording.
    await this.#store.put(saved).catch(() => {});
  }

  async remove(id) {
    this.#held.delete(id);
    await this.#store.remove(id).catch(() => {});
  }

  /** Have the server make a copy that plays, if the original does not. `path` is the original's on the server. */
  async prepare(id, path, track) {
    const { original } = await this.get(id);
    this.#hold(id, { original, preparing: true });
    let copy;
    try {
      copy = await this.#playableCopy(path, track);
    } finally {
      const wasRemoved = !this.#held.has(id);
      if (!wasRemoved) await this.put(id, { original, copy });
    }
  }

  async #playableCopy(path, track) {
    const request = { job: newId(), path, track };
    let playable = null;
    while (!playable) playable = await this.#server.persist(() => this.#server.call("playable", request));
    if (playable.path === path) return undefined;
    if (playable.bytes > MAX_SAVED_BYTES) return addressOf(playable.path);
    return this.#server.persist(() => this.#server.download(playable.path));
  }

  #hold(id, recording) {
    this.#held.set(id, recording);
    for (const listener of this.#listeners) listener(id);
  }
}

function ifSmall(file) {
  return file instanceof Blob && file.size <= MAX_SAVED_BYTES ? file : undefined;
}
