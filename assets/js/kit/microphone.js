// The microphone. Gradio's Audio will not do: it says nothing when the microphone is blocked, cannot be stopped from
// outside, and when it streams it drops what is said while the server is busy.

const RATE = 16000;
// It is text and not a module, so that recording can start while the server is away.
const WORKLET = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([[heard], [played]]) {
    const block = (samples) => Int16Array.from(heard, (_, at) => Math.max(-1, Math.min(1, samples?.[at] ?? 0)) * 32767);
    if (heard) this.port.postMessage([block(heard), block(played)]);
    return true;
  }
});`;
// Blocks last 8 ms or less. Drawing the level of each would take CPU from a model on the same machine.
const BLOCKS_PER_LEVEL = 16;

/** @param {"microphone" | "camera"} device @param {MediaStreamConstraints} constraints */
export async function openDevice(device, constraints) {
  if (!navigator.mediaDevices) throw new Error(`Browsers allow the ${device} only over HTTPS or on localhost.`);
  /** @type {Record<string, string>} */
  const causes = {
    NotAllowedError: `The browser was not allowed to use the ${device}. Allow it beside the address, and start again.`,
    NotFoundError: `No ${device} was found.`,
    NotReadableError: `Another program is using the ${device}.`,
  };
  return navigator.mediaDevices.getUserMedia(constraints).catch(({ name }) => {
    throw new Error(causes[name] ?? `The ${device} could not be opened (${name}).`);
  });
}

/** @param {MediaStream} stream */
export function closeDevice(stream) {
  for (const track of stream.getTracks()) track.stop();
}

/** An open microphone, which holds what it has heard until that is taken. */
export class Microphone {
  isOpen = true;
  /** @type {Promise<void>} */
  closed;
  /** If set, it is given each block, and none is held. @type {((heard: Int16Array, played: Int16Array) => void) | null} */
  onblock = null;
  #onClosed = () => {};
  /** @type {Int16Array<ArrayBuffer>[]} */
  #blocks = [];
  #stream;
  #context = new AudioContext({ sampleRate: RATE });

  /**
   * @param {(level: number) => void} [onLevel] is given the loudness, from 0 to 1, several times a second
   * @param {MediaStream} [speakers] what the page plays, which `onblock` is then given on the microphone's clock
   */
  static async open(onLevel, speakers) {
    const microphone = new Microphone(await openDevice("microphone", { audio: true }));
    await microphone.#listen(onLevel, speakers).catch(({ name }) => {
      microphone.close();
      throw new Error(`The microphone could not be opened (${name}).`);
    });
    return microphone;
  }

  /** @param {MediaStream} stream */
  constructor(stream) {
    this.#stream = stream;
    this.closed = new Promise((resolve) => {
      this.#onClosed = resolve;
    });
    stream.getAudioTracks()[0].onended = () => this.close();
  }

  get rate() {
    return this.#context.sampleRate;
  }

  get hasSound() {
    return this.#blocks.length > 0;
  }

  /** What was heard since the last call, as a WAV file of 16-bit mono samples. */
  take() {
    const blocks = this.#blocks.splice(0);
    const size = blocks.reduce((sum, block) => sum + block.byteLength, 0);
    const { rate } = this;
    const format = [Uint16Array.of(1, 1), Uint32Array.of(rate, 2 * rate), Uint16Array.of(2, 16)]; // PCM, one channel
    const header = ["RIFF", Uint32Array.of(36 + size), "WAVEfmt ", Uint32Array.of(16), ...format];
    return new Blob([...header, "data", Uint32Array.of(size), ...blocks], { type: "audio/wav" });
  }

  close() {
    if (!this.isOpen) return;
    this.isOpen = false;
    closeDevice(this.#stream);
    this.#context.close();
    this.#onClosed();
  }

  /** @param {(level: number) => void} [onLevel] @param {MediaStream} [speakers] */
  async #listen(onLevel, speakers) {
    const source = this.#source();
    await this.#context.audioWorklet.addModule(URL.createObjectURL(new Blob([WORKLET], { type: "text/javascript" })));
    const tap = new AudioWorkletNode(this.#context, "tap", {
      numberOfInputs: 2,
      numberOfOutputs: 0,
      channelCount: 1,
      channelCountMode: "explicit",
    });
    let count = 0;
    tap.port.onmessage = ({ data: [block, played] }) => {
      if (this.onblock) this.onblock(block, played);
      else this.#blocks.push(block);
      if (++count % BLOCKS_PER_LEVEL === 0) onLevel?.(Math.sqrt(Math.max(0, ...block) / 32767));
    };
    source.connect(tap);
    if (speakers) this.#context.createMediaStreamSource(speakers).connect(tap, 0, 1);
  }

  #source() {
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
