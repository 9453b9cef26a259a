// Plays the server's speech: pieces of sound that follow each other with no gap, and stop at once.

const RATE = 24000;
const LEAD_SECONDS = 0.03; // a piece that starts in the past would lose its beginning

/** The page has one voice, so a speaker that starts to play silences this one. @type {Speaker | null} */
let sounding = null;

/** Make it while handling a click, since browsers start no sound otherwise. */
export class Speaker {
  context = new AudioContext({ sampleRate: RATE }); // at another rate, each piece would be resampled alone, and click
  output = new GainNode(this.context);
  /** @type {Map<AudioBufferSourceNode, { start: number, seconds: number }>} */
  #pieces = new Map();
  #given = 0; // seconds, since the last stop
  #endsAt = 0; // on the context's clock
  /** @type {(() => void)[]} */
  #waiting = [];
  #onSilenced;

  /** @param {() => void} [onSilenced] called when another speaker has taken over */
  constructor(onSilenced) {
    this.#onSilenced = onSilenced;
    this.output.connect(this.context.destination);
    this.#takeOver();
  }

  /** Seconds that are still to be played. */
  get queued() {
    const now = this.context.currentTime;
    const left = [...this.#pieces.values()].map(({ start, seconds }) => Math.min(seconds, start + seconds - now));
    return left.reduce((sum, seconds) => sum + Math.max(0, seconds), 0);
  }

  /** Seconds that have been played since the last stop, not counting any wait for the next piece. */
  get played() {
    return this.#given - this.queued;
  }

  /** @param {number} volume from 0 to 1 */
  set volume(volume) {
    this.output.gain.setTargetAtTime(volume, this.context.currentTime, 0.01);
  }

  /** Queue a piece. @param {string} pcm mono, 16-bit, at 24 kHz, in base64 */
  play(pcm) {
    const samples = new Int16Array(Uint8Array.from(atob(pcm), (byte) => byte.charCodeAt(0)).buffer);
    if (!samples.length) return;
    this.#takeOver();
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
    buffer.getChannelData(0).set(Float32Array.from(samples, (sample) => sample / 32768));
    const source = new AudioBufferSourceNode(this.context, { buffer });
    const now = this.context.currentTime;
    const start = this.#endsAt > now ? this.#endsAt : Math.ceil((now + LEAD_SECONDS) * RATE) / RATE;
    source.onended = () => this.#forget(source);
    source.connect(this.output);
    source.start(start);
    this.#pieces.set(source, { start, seconds: buffer.duration });
    this.#endsAt = start + buffer.duration;
    this.#given += buffer.duration;
  }

  /** Resolves once all that is queued has been played, or stopped. @returns {Promise<void>} */
  drained() {
    return this.#pieces.size ? new Promise((resolve) => this.#waiting.push(resolve)) : Promise.resolve();
  }

  /** Fall silent, and drop the queue. Returns `played`, which starts again from 0. */
  stop() {
    const played = this.played;
    for (const source of this.#pieces.keys()) {
      source.stop();
      this.#forget(source);
    }
    this.#given = 0;
    this.#endsAt = 0;
    return played;
  }

  close() {
    this.stop();
    if (sounding === this) sounding = null;
    if (this.context.state !== "closed") this.context.close();
  }

  #takeOver() {
    const other = sounding;
    sounding = this;
    if (!other || other === this) return;
    other.#onSilenced?.();
    other.stop();
  }

  /** @param {AudioBufferSourceNode} source */
  #forget(source) {
    this.#pieces.delete(source);
    if (!this.#pieces.size) for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
