import { Store, newId } from "../store.js";

const VERSION = 1;
const OPEN = "quartet.transcript";
const EMPTY = { segments: [], notices: [] };

/** A value that outlives a reload of this browser tab, where the browser allows it. */
export function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // The library warns when storage is blocked.
  }
}

export function recall(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

/**
 * The visitor's transcripts, saved in the browser, and which of them is open. The views draw from it.
 *
 * A record is `{ id, version, name, created, transcript, tracks, track, outcome, error }`. Its `transcript` is
 * verbose_json with the words inside their segments. A change makes a new record.
 */
export class Library {
  saveFailed = false;
  #store = new Store("transcripts");
  #records = new Map();
  #work = new Map(); // by id, while this page is making the transcript: { stage, fraction, tentative }
  #saving = new Set();
  #openId = recall(OPEN);
  #listeners = [];

  async load() {
    this.#store.watch((id) => this.#reread(id));
    try {
      for (const record of await this.#store.all()) this.#adopt(record);
    } catch {
      this.saveFailed = true;
    }
    this.redraw();
  }

  /** Call `listener` after every change. */
  watch(listener) {
    this.#listeners.push(listener);
  }

  redraw() {
    for (const listener of this.#listeners) listener();
  }

  /** Newest first. */
  get records() {
    return [...this.#records.values()].sort((a, b) => b.created - a.created);
  }

  get current() {
    return this.get(this.#openId);
  }

  get(id) {
    return this.#records.get(id);
  }

  workOn(id) {
    return this.#work.get(id);
  }

  open(id) {
    this.#openId = id;
    remember(OPEN, id);
    this.redraw();
  }

  /** Returns the new record's id. */
  add(name, fields = {}) {
    const id = newId();
    const created = Math.max(Date.now(), (this.records[0]?.created ?? 0) + 1);
    this.#records.set(id, { id, version: VERSION, name, created, transcript: EMPTY, tracks: [] });
    this.change(id, fields);
    return id;
  }

  change(id, fields) {
    if (!this.#records.has(id)) return;
    this.#records.set(id, { ...this.get(id), ...fields });
    this.#save(id);
    this.redraw();
  }

  remove(id) {
    this.#records.delete(id);
    this.#save(id);
    this.redraw();
  }

  /** Show how the transcript is coming on. It cannot be edited until `finish`. */
  report(id, work) {
    this.#work.set(id, work);
    this.redraw();
  }

  /** Take in a part from the server: a transcript that has only the segments that are new. */
  extend(id, part) {
    if (!part.segments.length) return;
    const segments = [...this.get(id).transcript.segments, ...part.segments];
    this.change(id, { transcript: { ...part, segments } });
  }

  finish(id, fields) {
    this.#work.delete(id);
    this.change(id, fields);
  }

  /** One write at a time for each record. Changes made meanwhile go into the next. */
  async #save(id) {
    if (this.#saving.has(id)) return;
    this.#saving.add(id);
    let failed = false;
    try {
      let written;
      do {
        written = this.get(id);
        await this.#store.update(id, () => written);
      } while (written !== this.get(id));
    } catch {
      failed = true;
    }
    this.#saving.delete(id);
    if (failed !== this.saveFailed) {
      this.saveFailed = failed;
      this.redraw();
    }
  }

  async #reread(id) {
    const record = await this.#store.get(id);
    if (this.#work.has(id) || this.#saving.has(id)) return;
    if (record) this.#adopt(record);
    else this.#records.delete(id);
    this.redraw();
  }

  #adopt(record) {
    // What a newer Quartet wrote is left as it is.
    if (record.version <= VERSION) this.#records.set(record.id, record);
  }
}
