// A spoken conversation: each turn becomes an ordinary question, and its answer is played until it is interrupted.

import { persist } from "../../kit/client.js";
import { messageOf } from "../../kit/elements.js";
import { Microphone } from "../../kit/microphone.js";
import { Speaker } from "../../kit/speaker.js";
import { append, find, retract } from "../tree.js";
import { Listening } from "./listening.js";
import { SpokenAnswer } from "./spoken-answer.js";

/**
 * @import { Context } from "../main.js"
 * @import { Conversation } from "../tree.js"
 * @import { TurnEvent } from "./listening.js"
 */

const UNHEARD_SECONDS = 0.6; // speech that interrupts an answer this early is the rest of its question
const RENDER_MS = 3000;

/** Make it while handling a click. */
export class Talk {
  heard = ""; // the turn that is being spoken, or the last one
  problem = "";
  /** A recording that the server refused, as it does when it is busy. @type {Blob | null} */
  refused = null;
  #context;
  #onchange;
  #ended = new AbortController();
  #listening = new AbortController(); // hands-free
  #speaker = new Speaker(() => this.end());
  /** @type {Microphone | null} */
  #microphone = null;
  /** The one that has been released. @type {SpokenAnswer | null} */
  #answer = null;
  /** @type {{ key: string, answer: SpokenAnswer } | null} */
  #ahead = null;
  #isContinued = false; // the last question was interrupted by its own continuation
  #isRecognising = false;
  /** @type {Promise<unknown>} */
  #answering = Promise.resolve();

  /** @param {Context} context @param {() => void} onchange */
  constructor(context, onchange) {
    this.#context = context;
    this.#onchange = onchange;
  }

  get phase() {
    if (!this.#microphone) return "opening";
    if (this.#answer) return this.#answer.hasSound ? "speaking" : "thinking";
    return this.#isRecognising ? "thinking" : "listening";
  }

  /** Resolves when it is ended, and rejects if it cannot go on. @param {() => boolean} isHandsFree */
  async run(isHandsFree) {
    const { signal } = this.#ended;
    const played = new MediaStreamAudioDestinationNode(this.#speaker.context, { channelCount: 1 });
    this.#speaker.output.connect(played);
    try {
      this.#microphone = await Microphone.open(this.#onchange, played.stream); // the phase is drawn with each level
      if (signal.aborted) return;
      this.setHandsFree(isHandsFree());
      await Promise.race([
        this.#microphone.closed,
        new Promise((resolve) => signal.addEventListener("abort", resolve)),
      ]);
      if (!signal.aborted) throw new Error("The microphone was disconnected, so Talk has ended.");
      if (!(signal.reason instanceof DOMException)) throw signal.reason;
    } finally {
      this.end();
      this.#interrupt();
      this.#listening.abort();
      this.#microphone?.close();
      this.#speaker.close();
    }
  }

  /** @param {unknown} [error] */
  end(error) {
    this.#answer?.stop();
    this.#ended.abort(error);
  }

  /** @param {boolean} isHandsFree */
  setHandsFree(isHandsFree) {
    const microphone = this.#microphone;
    if (!microphone) return;
    this.#listening.abort();
    this.#listening = new AbortController();
    this.#onProblem("");
    this.#resume();
    microphone.onblock = () => {};
    if (!isHandsFree) return this.#context.client.call("prepare_talk").catch(() => {}); // a turn will meet it again
    const listening = new Listening(this.#context.client, microphone.rate);
    microphone.onblock = (heard, played) => listening.add(heard, played, () => this.#answer?.nearbyWords ?? null);
    return listening
      .run(
        (event) => this.#onTurn(event),
        (problem) => this.#onProblem(problem),
        this.#listening.signal,
      )
      .catch((error) => this.end(error));
  }

  /** Push to talk: the button is down. */
  press() {
    if (!this.#microphone) return;
    this.#interrupt();
    this.#isContinued = false;
    this.#microphone.onblock = null;
  }

  letGo() {
    const microphone = this.#microphone;
    if (!microphone || microphone.onblock) return;
    microphone.onblock = () => {};
    if (microphone.hasSound) this.send(microphone.take());
  }

  /** A turn of push to talk is dictation, which needs no socket. @param {Blob} recording */
  async send(recording) {
    const { client } = this.#context;
    const { signal } = this.#ended;
    const dictate = async () =>
      client.call("dictate", { file: await client.upload(recording, { signal }) }, { signal });
    const onBreak = () => this.#onProblem("The connection to the server was lost. What you said is kept.");
    this.#isRecognising = true;
    this.refused = null;
    try {
      this.#ask(await persist(dictate, { signal, onBreak }));
      this.#onProblem("");
    } catch (error) {
      this.refused = recording;
      this.#onProblem(messageOf(error));
    }
    this.#isRecognising = false;
  }

  /** @param {TurnEvent} event */
  #onTurn({ type, text, is_paused: isPaused }) {
    if (type === "Overlap") this.#speaker.context.suspend(); // at once, and the words decide afterwards
    if (type === "Dismissed") this.#resume();
    if (type === "SpeechStarted") this.#interrupt();
    if (type === "Heard") this.heard = text;
    if (type === "Heard" && isPaused) this.#workAhead(text);
    if (type === "SpeechResumed") this.#dropAhead();
    if (type === "TurnEnded") this.#ask(text);
    this.#onchange();
  }

  /** @param {string} problem */
  #onProblem(problem) {
    this.problem = problem;
    if (problem) this.#resume(); // no word will come of the overlap
    this.#onchange();
  }

  #resume() {
    if (this.#speaker.context.state !== "closed") this.#speaker.context.resume();
  }

  #interrupt() {
    const answer = this.#answer;
    answer?.stop();
    if (answer) this.#isContinued = (answer.heard ?? 0) < UNHEARD_SECONDS;
    this.#answer = null;
    this.heard = "";
    this.#dropAhead();
    this.#resume();
  }

  /** @param {string} text */
  #workAhead(text) {
    const { session, draft } = this.#context;
    if (session.writing || draft.files.length) return;
    const answer = this.#begin(text, this.#isContinued);
    this.#ahead = { key: this.#key(text), answer };
  }

  #dropAhead() {
    this.#ahead?.answer.stop();
    this.#ahead = null;
  }

  /** All that an answer depends on. @param {string} text @param {string[]} attachments */
  #key(text, attachments = []) {
    const { id, leaf, settings } = this.#context.session.conversation;
    return JSON.stringify([id, leaf, settings, text, attachments]);
  }

  /**
   * The answer that was begun ahead for this question, or else a new one.
   * @param {string} text @param {boolean} isContinued @param {string[]} attachments
   */
  #begin(text, isContinued, attachments = []) {
    const { session } = this.#context;
    const ahead = this.#ahead;
    this.#ahead = null;
    if (ahead?.key === this.#key(text, attachments) && !ahead.answer.hasFailed) return ahead.answer;
    ahead?.answer.stop();
    const conversation = structuredClone(session.conversation);
    addQuestion(conversation, text, isContinued, attachments);
    append(conversation, { role: "assistant" });
    return new SpokenAnswer((signal) => session.frames(conversation, signal, "answer_aloud"));
  }

  /** @param {string} text */
  #ask(text) {
    if (!text) return this.#dropAhead();
    this.heard = text;
    this.#answer?.stop();
    this.#answering = this.#answering.then(this.#context.actions.action(() => this.#answerTurn(text)));
  }

  /** @param {string} text */
  async #answerTurn(text) {
    const { session, draft, library, client } = this.#context;
    if (draft.files.length) await draft.whenRead();
    if (session.writing) {
      await draft.putBack(text, []);
      throw new Error("Another answer is still being written, so what you said is in the message box.");
    }
    const { ids, attachments } = draft;
    draft.clear({ keepText: true });
    for (const attachment of attachments) library.addAttachment(attachment);
    const isContinued = this.#isContinued;
    const answer = this.#begin(text, isContinued, ids);
    this.#isContinued = false;
    this.#answer = answer;
    if (this.#ended.signal.aborted) answer.stop();
    else answer.release(this.#speaker);

    const render = (/** @type {string} */ text) =>
      client.call("render", { text }, { signal: AbortSignal.timeout(RENDER_MS) }).catch(() => undefined);
    const choose = (/** @type {Conversation} */ each) =>
      addQuestion(each, text, isContinued, ids, attachments[0]?.name);
    // An answer that fails stays under its question, with the cause and Retry.
    const saved = await session.answer(choose, undefined, (_, signal) => answer.frames(signal, render));
    if (this.#answer === answer) this.#answer = null;
    this.#onchange();
    if (saved.answer) return;
    answer.stop();
    await draft.putBack(text, attachments);
    if (saved.error) throw saved.error;
  }
}

/**
 * A question that `isContinued` takes the place of the last one, which it begins with.
 * @param {Conversation} conversation @param {string} text @param {boolean} isContinued @param {string[]} attachments
 * @param {string} [fileName]
 */
function addQuestion(conversation, text, isContinued, attachments, fileName) {
  const last = find(conversation, conversation.leaf);
  const opening = isContinued && last?.state === "stopped" ? find(conversation, last.parent) : undefined;
  if (last && opening) retract(conversation, last.id);
  const before = opening && !find(conversation, opening.id) ? opening : undefined;
  append(conversation, {
    content: before ? `${before.content} ${text}` : text,
    attachments: [...(before?.attachments ?? []), ...attachments],
    file_name: before?.file_name ?? fileName,
  });
}
