import { recall, remember } from "./library.js";
import { clock } from "./time.js";

const KEY = "quartet.queue";

/**
 * Recordings that are transcribed one after another. The queue carries on after a reload or a break in the connection.
 *
 * An entry is `{ id, options, path }`. The transcript's id also names its job on the server, and `path` is set once
 * that job has started.
 */
export class Queue {
  batch = []; // the ids of all that was added since the queue was last empty
  #entries = [];
  #beforeReload = recall(KEY) ?? { batch: [], entries: [] };
  #stopping = new AbortController();
  #server;
  #library;
  #recordings;

  constructor(server, library, recordings) {
    this.#server = server;
    this.#library = library;
    this.#recordings = recordings;
  }

  get isRunning() {
    return this.#entries.length > 0;
  }

  /** Returns the id of the new transcript. */
  add(name, file, options) {
    if (!this.isRunning) this.batch = [];
    const id = this.#library.add(name);
    this.batch.push(id);
    this.#recordings.put(id, { original: file });
    this.#enqueue({ id, options });
    return id;
  }

  /** Take up what the page was doing before it was reloaded. */
  resume() {
    const { batch, entries } = this.#beforeReload;
    this.batch.unshift(...batch);
    this.#library.redraw();
    for (const entry of entries) {
      if (this.#library.get(entry.id)) this.#enqueue(entry);
    }
  }

  /** The running transcript keeps what it has. Those that wait stay in the list, with their recordings. */
  stop() {
    for (const { id } of this.#entries.splice(1)) this.#library.finish(id, { outcome: "Stopped" });
    this.#remember();
    this.#stopping.abort();
  }

  #enqueue(entry) {
    this.#entries.push(entry);
    this.#remember();
    this.#library.report(entry.id, { stage: "Waiting" });
    if (this.#entries.length === 1) this.#run();
  }

  async #run() {
    while (this.isRunning) {
      const entry = this.#entries[0];
      this.#stopping = new AbortController();
      const fields = await this.#transcribe(entry, this.#stopping.signal);
      this.#entries.shift();
      this.#remember();
      this.#library.finish(entry.id, fields);
    }
  }

  /** Returns the fields of the finished record. */
  async #transcribe(entry, signal) {
    const onBreak = () => this.#library.report(entry.id, { stage: "Waiting for the connection" });
    const persist = (request) => this.#server.persist(request, { signal, onBreak });
    try {
      entry.path ??= await persist(() => this.#start(entry, signal));
      this.#remember();
      // A recording that cannot be played cannot be transcribed either, and the job gives the reason.
      this.#recordings.prepare(entry.id, entry.path, entry.options.track).catch(() => {});
      for (;;) {
        const known = this.#library.get(entry.id).transcript.segments.length;
        const update = await persist(() => this.#server.call("follow", { job: entry.id, known, stop: signal.aborted }));
        if (update.ended) return { transcript: update.transcript, error: update.error, outcome: outcomeOf(update) };
        this.#library.extend(entry.id, update.transcript);
        this.#library.report(entry.id, update.progress ?? { stage: "Listening" });
      }
    } catch (error) {
      return signal.aborted ? { outcome: "Stopped" } : { error: error.message };
    }
  }

  async #start({ id, options }, signal) {
    const { original } = await this.#recordings.get(id);
    if (!original) throw new Error("The page was reloaded before this recording was sent. Add it again.");
    const onProgress = (fraction) => this.#library.report(id, { stage: "Uploading", fraction });
    const path = await this.#server.upload(original, { signal, onProgress });
    const tracks = await this.#server.call("start", { job: id, path, options });
    this.#library.change(id, { tracks, track: options.track });
    return path;
  }

  #remember() {
    remember(KEY, { batch: this.batch, entries: this.#entries });
  }
}

function outcomeOf({ seconds, transcript }) {
  return seconds ? `${clock(transcript.duration)} of audio in ${seconds.toFixed(1)} s` : "Stopped";
}
