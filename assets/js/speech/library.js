/** @import { TranscriptRecord } from "./records.js" */
/** @import { Job } from "./queue.js" */
import { newId, TabMemory } from "../kit/store.js";
import { Collection } from "./collection.js";

const LONGEST_CLICK_MS = 1000;

/** The visitor's transcripts, the jobs that are making some of them, and which one is open. The views draw from it. */
export class Library {
  /** @type {Collection<Job>} */
  jobs = new Collection("transcripts.jobs", () => this.redraw());
  /** @type {TabMemory<string>} */
  #memory = new TabMemory("transcript");
  openId = this.#memory.read() ?? "";
  /** @type {(() => void)[]} */
  #views = [];
  #heldBy = 0; // a timer, while a mouse button is down

  /** @param {TranscriptRecord} blank has the fields that a stored record may lack */
  constructor(blank) {
    this.blank = blank;
    /** @type {(stored: TranscriptRecord) => TranscriptRecord} */
    const completed = (stored) => ({ ...blank, ...stored, transcript: { ...blank.transcript, ...stored.transcript } });
    this.transcripts = new Collection("transcripts", () => this.redraw(), completed);
  }

  /** Newest first. What a newer Quartet wrote is left alone. */
  get records() {
    const readable = this.transcripts.all.filter(({ version }) => version <= this.blank.version);
    return readable.sort((a, b) => b.created - a.created);
  }

  get current() {
    return this.transcripts.get(this.openId);
  }

  /** @param {string} id */
  open(id) {
    this.openId = id;
    this.#memory.write(id);
    this.redraw();
  }

  /** Returns the new record's id. @param {string} name @param {Partial<TranscriptRecord>} fields */
  add(name, fields) {
    const id = newId();
    const created = Math.max(Date.now(), (this.records[0]?.created ?? 0) + 1);
    this.transcripts.add({ ...this.blank, id, name, created, ...fields });
    return id;
  }

  /** @param {() => void} draw */
  watch(draw) {
    this.#views.push(draw);
  }

  redraw() {
    if (!this.#heldBy) for (const draw of this.#views) draw();
  }

  /** A press commits the field that it leaves. If that moved things before the release, the click would miss. */
  standStillDuringClicks() {
    const release = () => {
      clearTimeout(this.#heldBy);
      this.#heldBy = 0;
      this.redraw();
    };
    addEventListener("mousedown", () => (this.#heldBy ||= setTimeout(release, LONGEST_CLICK_MS)), true);
    addEventListener("click", release, true);
  }
}
