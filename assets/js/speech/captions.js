import { pause } from "./dom.js";
import { recall, remember } from "./library.js";
import { NoAnswer } from "./server.js";

const KEY = "quartet.captions";
const PIECE_MS = 500;
const TRIES = 4; // of a piece that the server refuses, as it does while its queue is full
const PATIENCE_MS = 90_000; // with a broken connection; below the server's limit on how far captions may lag

/**
 * Live captions: the browser's end of demos/speech/live.py.
 *
 * One piece of audio is under way at a time, so pieces arrive in order. On a slow link they grow, and none is lost.
 */
export class Captions {
  #server;
  #library;
  #recordings;

  constructor(server, library, recordings) {
    this.#server = server;
    this.#library = library;
    this.#recordings = recordings;
  }

  /** Caption until the microphone closes. */
  async run(name, microphone, options) {
    const id = this.#library.add(name);
    this.#library.report(id, { stage: "Listening", tentative: "" });
    this.#library.open(id);
    remember(KEY, id);
    let error;
    try {
      await this.#call(id, "start_captions", { options });
      await this.#stream(id, microphone);
    } catch (failure) {
      error = `The captions ended early. ${failure.message}`;
    }
    microphone.close();
    await this.#end(id, { error });
  }

  /** A reload closes the microphone. The server still has what it heard. */
  async resume() {
    const id = recall(KEY);
    if (this.#library.get(id)) await this.#end(id, { outcome: "The captions ended when the page was reloaded" });
  }

  async #stream(id, microphone) {
    let number = 0;
    while (microphone.isOpen || microphone.hasSound) {
      const interval = pause(microphone.isOpen ? PIECE_MS : 0);
      if (microphone.hasSound) {
        const known = this.#library.get(id).transcript.segments.length;
        const update = await this.#send(id, { number: number++, wav: await base64(microphone.take()), known });
        this.#library.extend(id, update.transcript);
        this.#library.report(id, { stage: "Listening", tentative: update.tentative });
      }
      await interval;
    }
  }

  async #send(id, piece) {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#call(id, "hear", piece);
      } catch (error) {
        if (tries === TRIES || error instanceof NoAnswer) throw error;
        await pause(PIECE_MS * 2 ** (tries - 1));
      }
    }
  }

  async #end(id, fields) {
    this.#library.report(id, { stage: "Finishing" });
    try {
      const { transcript, path } = await this.#call(id, "end_captions");
      this.#library.change(id, { transcript });
      if (path) await this.#recordings.put(id, { original: await this.#server.download(path) });
    } catch (error) {
      fields.error ??= error.message;
    }
    remember(KEY, null);
    this.#library.finish(id, fields);
  }

  #call(id, name, parameters) {
    return this.#server.persist(() => this.#server.call(name, { job: id, ...parameters }), {
      signal: AbortSignal.timeout(PATIENCE_MS),
      onBreak: () => this.#library.report(id, { ...this.#library.workOn(id), stage: "Waiting for the connection" }),
    });
  }
}

function base64(blob) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1]);
    reader.readAsDataURL(blob);
  });
}
