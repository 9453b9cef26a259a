// Storage that goes on working in memory when the browser's own is full or blocked.

import { Store } from "../store.js";

/** A Store whose changes never fail. Those that the browser refuses last until the page is closed. */
export class ForgivingStore {
  #store;
  #unsaved = new Map();

  constructor(name) {
    this.#store = new Store(name);
  }

  get hasUnsaved() {
    return this.#unsaved.size > 0;
  }

  async get(id) {
    return this.#unsaved.get(id) ?? this.#store.get(id).catch(() => undefined);
  }

  all() {
    return this.#store.all().catch(() => []);
  }

  ids() {
    return this.#store.ids().catch(() => []);
  }

  watch(listener) {
    this.#store.watch(listener);
  }

  async update(id, change) {
    const latest = (stored) => structuredClone(this.#unsaved.get(id)) ?? stored;
    try {
      const changed = await this.#store.update(id, (stored) => change(latest(stored)));
      this.#unsaved.delete(id);
      return changed;
    } catch {
      const changed = change(latest(await this.get(id)));
      if (changed) this.#unsaved.set(id, changed);
      else this.#unsaved.delete(id);
      return changed;
    }
  }
}

/** A value that belongs to one browser tab, and outlives a reload. */
export class TabMemory {
  #key;

  constructor(name) {
    this.#key = `quartet.${name}`;
  }

  read() {
    try {
      return JSON.parse(sessionStorage.getItem(this.#key));
    } catch {
      return null;
    }
  }

  write(value) {
    try {
      sessionStorage.setItem(this.#key, JSON.stringify(value));
    } catch {
      // It is still on the page.
    }
  }
}
