// The socket that finds the visitor's turns. demos/ui/conversation/talk.py is the other end.

import { NoAnswer, pause, serverUrl } from "../../kit/client.js";

/**
 * @import { Client } from "../../kit/client.js"
 * @typedef {"Overlap" | "Dismissed" | "SpeechStarted" | "Heard" | "SpeechResumed" | "TurnEnded" | "Quiet"} TurnType
 * @typedef {{ type: TurnType, text: string, is_paused?: boolean, done?: number }} TurnEvent
 */

const PACKET_SECONDS = 0.03;
const KEPT_SECONDS = 150; // longer than the longest turn
const RETRY_MS = 1500;
const RETRY_CODES = [1001, 1005, 1006, 1012, 1013]; // the connection broke, or the server is restarting or busy
const BLOCKED = "No connection for speech could be made. If a proxy passes no WebSockets, choose Push to talk.";

/** Audio is kept until the server is done with it, and sent again after a break, so no turn is lost. */
export class Listening {
  #client;
  #rate;
  /** @type {WebSocket | null} */
  #socket = null;
  /** Of the microphone and the speakers, interleaved. @type {Int16Array[]} */
  #blocks = [];
  #sent = 0; // of those blocks, on this socket
  #dropped = 0; // seconds before them, on this socket
  /** @type {string | null | undefined} */
  #answer; // as this socket was last told

  /** @param {Client} client @param {number} rate */
  constructor(client, rate) {
    this.#client = client;
    this.#rate = rate;
  }

  /** @param {Int16Array} microphone @param {Int16Array} speakers @param {() => string | null} answer its nearby words */
  add(microphone, speakers, answer) {
    const length = 2 * microphone.length;
    this.#blocks.push(Int16Array.from({ length }, (_, place) => (place % 2 ? speakers : microphone)[place >> 1]));
    const socket = this.#socket;
    if (socket?.readyState !== WebSocket.OPEN || this.#seconds(this.#blocks.length - this.#sent) < PACKET_SECONDS)
      return;
    const words = answer();
    if (words !== this.#answer) socket.send(JSON.stringify(words));
    this.#answer = words;
    const packet = new Int16Array((this.#blocks.length - this.#sent) * length);
    for (const [index, block] of this.#blocks.slice(this.#sent).entries()) packet.set(block, index * length);
    socket.send(packet);
    this.#sent = this.#blocks.length;
  }

  /**
   * Listen until `signal` is aborted. It rejects if trying again would not help.
   * @param {(event: TurnEvent) => void} onEvent @param {(problem: string) => void} onProblem "" once that is over
   * @param {AbortSignal} signal
   */
  async run(onEvent, onProblem, signal) {
    while (!signal.aborted) {
      const problem = await this.#connect(onEvent, onProblem, signal).catch((error) => {
        if (error instanceof NoAnswer || signal.aborted) return new NoAnswer().message;
        throw error;
      });
      if (signal.aborted) return;
      if (this.#seconds(this.#blocks.length) > KEPT_SECONDS) throw new Error(`${problem} Talk has ended.`);
      onProblem(`${problem} What you say is kept, and sent as soon as it can be.`);
      await pause(RETRY_MS);
    }
  }

  /**
   * One connection. Returns why it ended.
   * @param {(event: TurnEvent) => void} onEvent @param {(problem: string) => void} onProblem @param {AbortSignal} signal
   * @returns {Promise<string>}
   */
  async #connect(onEvent, onProblem, signal) {
    await this.#client.call("prepare_talk", {}, { signal }); // unlike a socket, a call can tell why it was refused
    const socket = new WebSocket(serverUrl(`listen?rate=${this.#rate}`).replace(/^http/, "ws"));
    signal.addEventListener("abort", () => socket.close());
    this.#socket = socket;
    this.#sent = 0;
    this.#dropped = 0;
    this.#answer = undefined;
    let cause = "";
    let hasOpened = false;
    socket.onopen = () => {
      hasOpened = true;
    };
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      cause = event.detail ?? "";
      if (cause) return;
      if (event.done) this.#drop(event.done);
      onProblem("");
      onEvent(event);
    };
    /** @type {CloseEvent} */
    const { code } = await new Promise((resolve) => socket.addEventListener("close", resolve));
    if (!RETRY_CODES.includes(code)) throw cause ? new Error(cause) : new NoAnswer();
    return cause || (hasOpened ? new NoAnswer().message : BLOCKED);
  }

  /** @param {number} until seconds on this socket */
  #drop(until) {
    const count = Math.min(this.#sent, Math.floor((until - this.#dropped) / this.#seconds(1)));
    this.#dropped += this.#seconds(count);
    this.#blocks.splice(0, count);
    this.#sent -= count;
  }

  /** @param {number} blocks which all have one length */
  #seconds(blocks) {
    return (blocks * (this.#blocks[0]?.length ?? 0)) / 2 / this.#rate;
  }
}
