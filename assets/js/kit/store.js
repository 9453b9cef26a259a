// What the browser keeps: records in IndexedDB, and small values that belong to one of its tabs.

const RECORDS = "records";
const BROWSER_KEY = "quartet.browser";

/** By the name of a store, and then by id: the records that the browser refused. @type {Map<string, Map<string, any>>} */
const unsavedRecords = new Map();
const pageId = newId() + newId();
let askedToPersist = false;

/** A random id. `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The secret by which the server tells this browser from others at its address. */
export function browserId() {
  try {
    if (!localStorage.getItem(BROWSER_KEY)) localStorage.setItem(BROWSER_KEY, pageId);
    return localStorage.getItem(BROWSER_KEY) ?? pageId;
  } catch {
    return pageId; // storage is blocked
  }
}

/**
 * A named set of records, which may hold Blobs.
 *
 * A read that fails rejects, so an empty result always means that nothing is stored.
 * A write that fails, because storage is full or blocked, is held in memory until the page is closed.
 * @template {{ id: string }} T
 */
export class Store {
  #name;
  #channel;
  /** @type {Map<string, T>} */
  #unsaved;
  /** @type {Promise<IDBDatabase> | undefined} */
  #database;

  /** @param {string} name */
  constructor(name) {
    this.#name = `quartet.${name}`;
    this.#channel = new BroadcastChannel(this.#name);
    this.#unsaved = unsavedRecords.get(name) ?? new Map();
    unsavedRecords.set(name, this.#unsaved);
  }

  get unsavedIds() {
    return [...this.#unsaved.keys()];
  }

  get hasUnsaved() {
    return this.#unsaved.size > 0;
  }

  /** @param {string} id @returns {Promise<T | undefined>} */
  async get(id) {
    return structuredClone(this.#unsaved.get(id)) ?? result((await this.#records("readonly")).get(id));
  }

  /** @returns {Promise<T[]>} */
  async all() {
    const stored = await result((await this.#records("readonly")).getAll());
    return [...stored.filter(({ id }) => !this.#unsaved.has(id)), ...this.#unsaved.values()];
  }

  async ids() {
    const stored = await result((await this.#records("readonly")).getAllKeys());
    return [...new Set([...stored.map(String), ...this.unsavedIds])];
  }

  /** @param {T} record */
  put(record) {
    return this.update(record.id, () => record);
  }

  /** @param {string} id */
  remove(id) {
    return this.update(id, () => undefined);
  }

  /**
   * Replace a record with `change(record)` in one transaction, so that no other page's change is overwritten.
   * `change` must not await. It is given undefined if there is no record, and returns undefined to leave none.
   * @param {string} id @param {(stored: T | undefined) => T | undefined} change
   */
  async update(id, change) {
    try {
      return await this.commit(id, change);
    } catch (error) {
      const changed = change(await this.get(id).catch(() => undefined));
      if (changed) this.#unsaved.set(id, changed);
      else if (!this.#unsaved.delete(id)) throw error; // whatever is stored is still there
      return changed;
    }
  }

  /** As `update`, but a write that fails rejects. @param {string} id @param {(stored: T | undefined) => T | undefined} change */
  async commit(id, change) {
    const records = await this.#records("readwrite");
    const stored = await result(records.get(id));
    const changed = change(structuredClone(this.#unsaved.get(id)) ?? stored);
    if (changed) records.put(changed);
    else records.delete(id);
    await committed(records.transaction);
    this.#unsaved.delete(id);
    this.#channel.postMessage(id);
    // Otherwise the browser may delete the site's data when it wants the space.
    if (!askedToPersist) navigator.storage?.persist().catch(() => {});
    askedToPersist = true;
    return changed;
  }

  /** Hear of each change made through another Store of this name, on any open page. @param {(id: string) => void} listener */
  watch(listener) {
    this.#channel.addEventListener("message", ({ data: id }) => listener(id));
  }

  /** @param {IDBTransactionMode} mode */
  async #records(mode) {
    this.#database ??= this.#open().catch((error) => {
      this.#database = undefined; // so that the next read or write tries again
      throw error;
    });
    return (await this.#database).transaction(RECORDS, mode).objectStore(RECORDS);
  }

  async #open() {
    const request = indexedDB.open(this.#name, 1);
    request.onupgradeneeded = () => request.result.createObjectStore(RECORDS, { keyPath: "id" });
    const database = await result(request);
    // The browser closes it when the visitor clears the site's data.
    database.onclose = () => {
      this.#database = undefined;
    };
    return database;
  }
}

/** A value that belongs to one browser tab, and outlives a reload where the browser allows it. @template T */
export class TabMemory {
  #key;

  /** @param {string} name */
  constructor(name) {
    this.#key = `quartet.${name}`;
  }

  /** @returns {T | null} */
  read() {
    try {
      return JSON.parse(sessionStorage.getItem(this.#key) ?? "null");
    } catch {
      return null;
    }
  }

  /** @param {T | null} value */
  write(value) {
    try {
      sessionStorage.setItem(this.#key, JSON.stringify(value));
    } catch {
      // It is still on the page, and the saved list says that storage is blocked.
    }
  }
}

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function result(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** @param {IDBTransaction} transaction */
function committed(transaction) {
  return new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error ?? new Error("The change was not saved."));
  });
}
