import { Store } from "../kit/store.js";

/**
 * A store's records, held in memory so that a change shows at once. A change makes a new record.
 * @template {{ id: string }} T
 */
export class Collection {
  /** @type {Map<string, T>} */
  #records = new Map();
  /** @type {Map<string, Partial<T>>} */
  #unwritten = new Map(); // by id, while it is being written: the fields that have changed since that began
  #unread = false;
  #store;
  #onChange;
  #completed;

  /** @param {string} name @param {() => void} onChange @param {(stored: T) => T} completed */
  constructor(name, onChange, completed = (stored) => stored) {
    this.#store = /** @type {Store<T>} */ (new Store(name));
    this.#onChange = onChange;
    this.#completed = completed;
    this.#store.watch(async (id) => this.#adopt(id, await this.#store.get(id)));
  }

  async load() {
    try {
      for (const record of await this.#store.all()) this.#records.set(record.id, this.#completed(record));
    } catch {
      this.#unread = true;
    }
  }

  get problem() {
    if (this.#unread) return "unread";
    return this.#store.hasUnsaved ? "unsaved" : "";
  }

  get all() {
    return [...this.#records.values()];
  }

  /** @param {string} id */
  get(id) {
    return this.#records.get(id);
  }

  /** @param {T} record */
  add(record) {
    this.#adopt(record.id, record);
    this.#store.put(record).then(this.#onChange);
  }

  /** @param {string} id */
  remove(id) {
    this.#records.delete(id);
    this.#onChange();
    return this.#store.remove(id);
  }

  /** Another tab's change to other fields is kept. @param {string} id @param {Partial<T>} fields */
  async change(id, fields) {
    const record = this.get(id);
    if (!record) return;
    this.#records.set(id, { ...record, ...fields });
    const waiting = this.#unwritten.get(id);
    this.#unwritten.set(id, { ...waiting, ...fields });
    this.#onChange();
    if (waiting) return;
    for (let next = fields; Object.keys(next).length; next = this.#unwritten.get(id) ?? {}) {
      this.#unwritten.set(id, {});
      // If storage cannot even be read, the record is still here, and `problem` says so.
      await this.#store.update(id, (stored) => stored && { ...stored, ...next }).catch(() => (this.#unread = true));
    }
    this.#unwritten.delete(id);
    if (this.problem) this.#onChange();
  }

  /** @param {string} id @param {T | undefined} stored */
  #adopt(id, stored) {
    if (stored) this.#records.set(id, { ...this.#completed(stored), ...this.#unwritten.get(id) });
    else this.#records.delete(id);
    this.#onChange();
  }
}
