/** @import { Client } from "../kit/client.js" */
/** @import { Library } from "./library.js" */
/** @import { Recordings } from "./recordings.js" */
/** @import { TranscriptRecord, Update } from "./records.js" */
import { persist } from "../kit/client.js";
import { messageOf } from "../kit/elements.js";
import { newId, TabMemory } from "../kit/store.js";

const HEARTBEAT_MS = 4000;
const SILENCE_MS = 15_000; // after which a browser tab is taken to be closed
export const WAITING = { stage: "Waiting for the connection" };

/**
 * The making of a transcript, under the transcript's id. It is stored, so every browser tab knows not to edit that one.
 * @typedef {{ id: string, live: boolean, stopping?: boolean, owner: string, heartbeat: number } & Progress} Job
 * @typedef {{ stage: string, fraction?: number | null, tentative?: string | null }} Progress
 */

/** The jobs of this browser tab, and of any that was closed. Files go one by one, and outlive a reload or a restart. */
export class Queue {
  /** @type {TabMemory<string>} */
  #memory = new TabMemory("tab");
  #tab = this.#memory.read() ?? newId();
  /** @type {{ id: string, stopping: AbortController } | null} */
  #running = null;
  #client;
  #library;
  #recordings;

  /** @param {Client} client @param {Library} library @param {Recordings} recordings */
  constructor(client, library, recordings) {
    this.#client = client;
    this.#library = library;
    this.#recordings = recordings;
    this.#memory.write(this.#tab);
    library.watch(() => this.#advance());
    setInterval(() => this.#adoptOrphans(), HEARTBEAT_MS);
  }

  /** The jobs of every tab that are not live captions. */
  get files() {
    return this.#library.jobs.all.filter(({ live }) => !live);
  }

  /** Returns its id. @param {string} name @param {Blob} original @param {Partial<TranscriptRecord>} fields */
  add(name, original, fields) {
    const batch = fields.batch ?? this.#library.transcripts.get(this.files[0]?.id)?.batch ?? newId();
    const id = this.#library.add(name, { ...fields, batch });
    this.#recordings.put({ id, original });
    this.begin(id, { live: false, stage: "Waiting" });
    return id;
  }

  /** The running transcript keeps its lines. Those that wait stay in the list, with their recordings. */
  stop() {
    for (const { id } of this.files.reverse()) this.#library.jobs.change(id, { stopping: true, owner: this.#tab });
  }

  /** @param {string} id @param {Progress & { live: boolean }} job */
  begin(id, job) {
    this.#library.jobs.add({ ...job, id, owner: this.#tab, heartbeat: Date.now() });
  }

  /** @param {string} id */
  owns(id) {
    return this.#library.jobs.get(id)?.owner === this.#tab;
  }

  /** How many segments the browser has. @param {string} id */
  known(id) {
    return this.#library.transcripts.get(id)?.transcript.segments.length ?? 0;
  }

  /** @param {string} id @param {Progress} progress */
  report(id, { stage, fraction, tentative }) {
    this.#library.jobs.change(id, { stage, fraction, tentative, heartbeat: Date.now() });
  }

  /** @param {string} id @param {Update} update */
  take(id, update) {
    const record = this.#library.transcripts.get(id);
    if (!record || !this.owns(id)) return;
    this.report(id, update);
    if (!update.transcript.segments.length && !update.ended) return;
    const segments = [...record.transcript.segments.slice(0, update.kept), ...update.transcript.segments];
    this.#library.transcripts.change(id, { transcript: { ...update.transcript, segments } });
  }

  /** @param {string} id @param {Partial<TranscriptRecord>} fields */
  finish(id, fields) {
    if (!this.owns(id)) return;
    this.#library.transcripts.change(id, fields);
    this.#library.jobs.remove(id).catch(() => {}); // storage is blocked, so it was never there
  }

  #adoptOrphans() {
    const { jobs } = this.#library;
    const now = Date.now();
    const open = new Set(jobs.all.filter((job) => now - job.heartbeat < SILENCE_MS).map((job) => job.owner));
    for (const { id, owner } of jobs.all) {
      if (owner === this.#tab || !open.has(owner)) jobs.change(id, { owner: this.#tab, heartbeat: now });
    }
  }

  async #advance() {
    if (this.#running) {
      const { id, stopping } = this.#running;
      if (!this.owns(id) || this.#library.jobs.get(id)?.stopping) stopping.abort();
      return;
    }
    const own = this.files.filter(({ id }) => this.owns(id)).map(({ id }) => id);
    const record = this.#library.records.findLast(({ id }) => own.includes(id));
    if (!record) return;
    const stopping = new AbortController();
    this.#running = { id: record.id, stopping };
    this.#advance(); // it may have been stopped while it waited
    await this.#transcribe(record, stopping.signal);
    this.#running = null;
    this.#advance();
  }

  /** @param {TranscriptRecord} record @param {AbortSignal} signal */
  async #transcribe(record, signal) {
    const { id } = record;
    const patience = { signal, onBreak: () => this.report(id, WAITING) };
    let preparing;
    try {
      while (this.owns(id)) {
        const update = await persist(() => this.#follow(record, signal), patience);
        if (!update) continue;
        // A recording that cannot be played cannot be transcribed either, and the job gives the reason.
        preparing ??= this.#recordings.prepare(id, record.track, update.recording ?? "").catch(() => {});
        this.take(id, update);
        if (update.ended) this.finish(id, { outcome: update.outcome, error: update.error });
      }
    } catch (error) {
      this.finish(id, signal.aborted ? { outcome: "Stopped" } : { error: messageOf(error) });
    }
    if (!signal.aborted) await preparing;
  }

  /** The next update, unless the job must be started. @param {TranscriptRecord} record @param {AbortSignal} signal */
  async #follow({ id, choices, track }, signal) {
    const stop = Boolean(this.#library.jobs.get(id)?.stopping);
    const update = await this.#client.call("follow", { job: id, known: this.known(id), stop });
    if (update) return update;
    signal.throwIfAborted();
    const { original } = await this.#recordings.get(id);
    if (!original) throw new Error("This browser no longer has the recording. Add it again.");
    const onProgress = (/** @type {number} */ fraction) => this.report(id, { stage: "Uploading", fraction });
    const path = await this.#client.upload(original, { signal, onProgress });
    const tracks = await this.#client.call("start", { job: id, path, choices, track });
    this.#library.transcripts.change(id, { tracks });
  }
}
