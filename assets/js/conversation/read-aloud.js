// The Read aloud button of one answer. It follows the answer while that is being written.

import { pause } from "../kit/client.js";
import { button, messageOf, setText } from "../kit/elements.js";
import { Speaker } from "../kit/speaker.js";

/** @import { Context } from "./main.js" */
/** @import { SpokenPiece } from "./records.js" */
/** @import { Message } from "./tree.js" */

const AHEAD_SECONDS = 10; // no more is asked for while this much waits to be played
const LOOK_MS = 100;

/** Reading stops when the button leaves the page. @param {Context} context */
export function readAloudButton({ setup, client, actions }) {
  const element = button("Read aloud", () => (reading ? reading.abort() : start()));
  /** @type {AbortController | null} */
  let reading = null;
  let answer = { text: "", finished: false };

  async function start() {
    const job = new AbortController();
    const speaker = new Speaker(() => job.abort());
    job.signal.onabort = () => speaker.close();
    const watching = setInterval(() => element.isConnected || job.abort(), LOOK_MS);
    reading = job;
    show();
    try {
      await read(speaker, job.signal);
    } catch (error) {
      if (!job.signal.aborted) actions.report(new Error(`Reading stopped. ${messageOf(error)}`, { cause: error }));
    } finally {
      clearInterval(watching);
      speaker.close();
      reading = null;
      show();
    }
  }

  /** @param {Speaker} speaker @param {AbortSignal} signal */
  async function read(speaker, signal) {
    let said = "";
    let bookmark = {};
    let exhausted = null; // the answer as it was when it last had no whole clause to give
    while (!signal.aborted && answer.text.startsWith(said) && !(answer.finished && said === answer.text)) {
      const asked = answer;
      if (asked !== exhausted && speaker.queued < AHEAD_SECONDS) {
        const before = said;
        const excerpt = { rest: asked.text.slice(said.length), bookmark, finished: asked.finished };
        /** @type {AsyncGenerator<SpokenPiece>} */
        const pieces = client.stream("read_aloud", excerpt, { signal });
        for await (const piece of pieces) {
          signal.throwIfAborted();
          show(piece.stage);
          speaker.play(piece.pcm);
          said += piece.text;
          bookmark = piece.bookmark ?? bookmark;
        }
        if (said !== before) continue;
        if (asked.finished) break;
        exhausted = asked;
      }
      await pause(LOOK_MS);
    }
    await speaker.drained();
  }

  /** @param {string} [stage] of a voice that is loading */
  function show(stage = "") {
    setText(element, !reading ? "Read aloud" : stage ? "Loading the voice…" : "Stop reading");
    element.title = stage;
  }

  /** @param {Message} message @param {boolean} isWriting */
  function draw({ content: text, state }, isWriting) {
    if (!answer.finished && state === "stopped") reading?.abort(); // Stop silences it too
    if (text !== answer.text || isWriting === answer.finished) answer = { text, finished: !isWriting };
    element.hidden = !setup.voice || !(isWriting || text.trim());
  }
  return { element, draw };
}
