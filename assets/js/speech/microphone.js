// Gradio's Audio will not do. It says nothing when the microphone is blocked, cannot be stopped from outside,
// and when it streams it drops what is said while the server is busy.

const RATE = 16000;
const WORKLET = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([[samples]]) {
    if (samples) this.port.postMessage(Int16Array.from(samples, (x) => Math.max(-1, Math.min(1, x)) * 32767));
    return true;
  }
});`;
// Blocks last 8 ms or less. Drawing the level of each would take CPU from a model on the same machine.
const BLOCKS_PER_LEVEL = 16;
const CAUSES = {
  NotAllowedError: "The browser was not allowed to use the microphone. Allow it beside the address, and start again.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "Another program is using the microphone.",
};

/** An open microphone, which holds what it has heard until that is taken. */
export class Microphone {
  isOpen = true;
  closed; // a promise
  #onClosed;
  #blocks = [];
  #stream;
  #context;

  /** `onLevel` is given the loudness, from 0 to 1, several times a second. */
  static async open(onLevel) {
    if (!navigator.mediaDevices) throw new Error("Browsers offer the microphone only over HTTPS or on localhost.");
    let microphone;
    try {
      microphone = new Microphone(await navigator.mediaDevices.getUserMedia({ audio: true }));
      await microphone.#listen(onLevel);
      return microphone;
    } catch (error) {
      microphone?.close();
      throw new Error(CAUSES[error.name] ?? `The microphone could not be opened (${error.name}).`);
    }
  }

  constructor(stream) {
    this.#stream = stream;
    this.closed = new Promise((resolve) => (this.#onClosed = resolve));
    stream.getAudioTracks()[0].onended = () => this.close();
  }

  get hasSound() {
    return this.#blocks.length > 0;
  }

  /** What was heard since the last call, as a WAV file of 16-bit mono samples. */
  take() {
    const blocks = this.#blocks.splice(0);
    const size = blocks.reduce((sum, block) => sum + block.byteLength, 0);
    const rate = this.#context.sampleRate;
    const format = [Uint16Array.of(1, 1), Uint32Array.of(rate, 2 * rate), Uint16Array.of(2, 16)]; // PCM, one channel
    const header = ["RIFF", Uint32Array.of(36 + size), "WAVEfmt ", Uint32Array.of(16), ...format];
    return new Blob([...header, "data", Uint32Array.of(size), ...blocks], { type: "audio/wav" });
  }

  close() {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.#stream.getTracks().forEach((track) => track.stop());
    this.#context?.close();
    this.#onClosed();
  }

  async #listen(onLevel) {
    const source = this.#source();
    await this.#context.audioWorklet.addModule(URL.createObjectURL(new Blob([WORKLET], { type: "text/javascript" })));
    const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    const tap = new AudioWorkletNode(this.#context, "tap", mono);
    tap.port.onmessage = ({ data: block }) => {
      this.#blocks.push(block);
      if (this.#blocks.length % BLOCKS_PER_LEVEL === 0) onLevel(Math.sqrt(Math.max(0, ...block) / 32767));
    };
    source.connect(tap);
  }

  #source() {
    this.#context = new AudioContext({ sampleRate: RATE });
    try {
      return this.#context.createMediaStreamSource(this.#stream);
    } catch {
      // Some browsers do not resample a microphone. The server does it for them.
      this.#context.close();
      this.#context = new AudioContext();
      return this.#context.createMediaStreamSource(this.#stream);
    }
  }
}
