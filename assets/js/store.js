// Records kept in the browser's IndexedDB, with a notice to the other open pages after each change.

const RECORDS = "records";

function result(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

function committed(transaction) {
  return new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error ?? new Error("The change was not saved."));
  });
}

/** A random id. `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * A named set of records. A record is an object with an `id`, and may hold Blobs.
 * Every method but `watch` rejects when the browser's storage is full or blocked.
 */
export class Store {
  #name;
  #channel;
  #database = null;

  constructor(name) {
    this.#name = `quartet.${name}`;
    this.#channel = new BroadcastChannel(this.#name);
  }

  /** The record, or undefined. */
  async get(id) {
    const records = await this.#records("readonly");
    return result(records.get(id));
  }

  async all() {
    const records = await this.#records("readonly");
    return result(records.getAll());
  }

  async ids() {
    const records = await this.#records("readonly");
    return result(records.getAllKeys());
  }

  put(record) {
    return this.update(record.id, () => record);
  }

  remove(id) {
    return this.update(id, () => undefined);
  }

  /**
   * Replace a record with `change(record)` in one transaction, so that no other page's change is overwritten.
   * `change` must not await. It is given undefined if there is no record, and returns undefined to leave none.
   */
  async update(id, change) {
    const records = await this.#records("readwrite");
    const changed = change(await result(records.get(id)));
    if (changed === undefined) records.delete(id);
    else records.put(changed);
    await committed(records.transaction);
    this.#channel.postMessage(id);
    return changed;
  }

  /** Call `listener(id)` after each change made through another Store of this name, on any open page. */
  watch(listener) {
    this.#channel.addEventListener("message", ({ data: id }) => listener(id));
  }

  async #records(mode) {
    this.#database ??= this.#open();
    const database = await this.#database;
    return database.transaction(RECORDS, mode).objectStore(RECORDS);
  }

  async #open() {
    const request = indexedDB.open(this.#name, 1);
    request.onupgradeneeded = () => request.result.createObjectStore(RECORDS, { keyPath: "id" });
    const database = await result(request);
    // The browser closes it when the visitor clears the site's data.
    database.onclose = () => (this.#database = null);
    return database;
  }
}
