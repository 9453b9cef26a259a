// An answer with its sound. It can be asked for before the turn has ended, and is then held until it is released.

/**
 * @import { Speaker } from "../../kit/speaker.js"
 * @import { Fields } from "../tree.js"
 * @typedef {Fields & { pcm?: string, words?: [number, string][] }} Frame
 */

const NEARBY_SECONDS = 4; // on each side of the place that is being played, whose words may come back as echo

export class SpokenAnswer {
  /** The seconds of it that were heard, once it has been stopped. @type {number | undefined} */
  heard;
  #job = new AbortController();
  /** @type {Speaker | null} */
  #speaker = null;
  /** Sounds that wait for the release. @type {string[]} */
  #held = [];
  /** Each piece of text, and the second by which it has been said. @type {[number, string][]} */
  #words = [];
  /** What has come and is not yet saved. @type {Fields | null} */
  #unsaved = null;
  #wake = () => {};
  #isOver = false;
  /** @type {unknown} */
  #error;

  /** @param {(signal: AbortSignal) => AsyncIterable<Frame>} ask */
  constructor(ask) {
    this.#read(ask(this.#job.signal));
  }

  get hasSound() {
    return this.#words.length > 0;
  }

  get hasFailed() {
    return Boolean(this.#error);
  }

  get nearbyWords() {
    const played = this.#speaker?.played ?? 0;
    return this.#wordsBetween(played - NEARBY_SECONDS, played + NEARBY_SECONDS);
  }

  /** @param {Speaker} speaker */
  release(speaker) {
    this.#speaker = speaker;
    speaker.stop(); // its count starts again
    for (const pcm of this.#held.splice(0)) speaker.play(pcm);
  }

  stop() {
    this.heard ??= this.#speaker?.stop() ?? 0;
    this.#job.abort();
    this.#wake();
  }

  /**
   * What the session saves. The answer counts as unfinished until its last sound, and if it ends early, its text is
   * cut back to what was heard.
   * @param {AbortSignal} signal @param {(text: string) => Promise<string | undefined>} render
   * @returns {AsyncGenerator<Fields>}
   */
  async *frames(signal, render) {
    if (signal.aborted) this.stop();
    const stop = () => this.stop();
    signal.addEventListener("abort", stop);
    /** @type {Fields["state"]} */
    let ending;
    while (this.heard === undefined && (this.#unsaved || !this.#isOver)) {
      if (!this.#unsaved) await this.#news();
      const { state, ...fields } = this.#unsaved ?? {};
      this.#unsaved = null;
      ending ??= state;
      yield fields;
    }
    if (this.heard === undefined) await this.#speaker?.drained();
    signal.removeEventListener("abort", stop);
    if (this.heard === undefined && !this.#error) return yield { state: ending ?? "stopped" };
    const content = this.#wordsBetween(0, this.heard ?? Infinity);
    yield { content, html: undefined, tokens: [], seal: undefined };
    yield { html: await render(content) };
    if (this.heard === undefined) throw this.#error;
    yield { state: "stopped" };
  }

  /** Sounds are played as they come, and do not wait for a save. @param {AsyncIterable<Frame>} frames */
  async #read(frames) {
    try {
      for await (const { pcm, words = [], ...fields } of frames) {
        if (pcm === undefined) this.#unsaved = { ...this.#unsaved, ...fields };
        else if (this.#speaker) this.#speaker.play(pcm);
        else this.#held.push(pcm);
        this.#words.push(...words);
        this.#wake();
      }
    } catch (error) {
      this.#error = error;
    }
    this.#isOver = true;
    this.#wake();
  }

  /** @returns {Promise<void>} */
  #news() {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  /** @param {number} start @param {number} end */
  #wordsBetween(start, end) {
    return this.#words.flatMap(([seconds, text]) => (start <= seconds && seconds <= end ? text : [])).join("");
  }
}
