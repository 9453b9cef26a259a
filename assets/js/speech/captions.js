// Live captions: the browser's end of demos/speech/live.py.
/** @import { Microphone } from "../kit/microphone.js" */
/** @import { Tab } from "./main.js" */
/** @import { Choices, Update } from "./records.js" */
import { pause, persist } from "../kit/client.js";
import { messageOf } from "../kit/elements.js";
import { WAITING } from "./queue.js";

const PIECE_MS = 500;
const PATIENCE_MS = 90_000; // with a broken connection; below the server's limit on how far captions may lag

/** Returns the function that captions a microphone until it closes. @param {Tab} tab */
export function liveCaptions({ client, library, queue, recordings }) {
  const running = new Set();

  // A reload closes the microphone. The server still has what it heard.
  library.watch(() => {
    const cutOff = library.jobs.all.find(({ id, live }) => live && queue.owns(id) && !running.has(id));
    if (cutOff) end(cutOff.id, { outcome: "The captions ended when the page was reloaded or closed" });
  });

  /** @param {string} id @param {string} action @returns {Promise<Update>} */
  function call(id, action, values = {}) {
    const patience = { signal: AbortSignal.timeout(PATIENCE_MS), onBreak: () => queue.report(id, WAITING) };
    return persist(() => client.call(action, { job: id, ...values }), patience);
  }

  /** @param {string} id @param {{ outcome?: string, error?: string }} fields */
  async function end(id, fields) {
    running.add(id);
    queue.report(id, { stage: "Finishing" });
    try {
      const update = await call(id, "end_captions");
      queue.take(id, update);
      if (update.recording) await recordings.put({ id, original: await client.download(update.recording) });
    } catch (error) {
      fields.error ??= messageOf(error);
    }
    queue.finish(id, fields);
  }

  /**
   * One piece is under way at a time, so pieces arrive in order. On a slow link they grow, and none is lost.
   * @param {string} name @param {Microphone} microphone @param {Choices} choices
   */
  return async (name, microphone, choices) => {
    const id = library.add(name, { choices });
    running.add(id);
    queue.begin(id, { live: true, stage: "Listening", tentative: "" });
    library.open(id);
    try {
      for (let number = 0; microphone.isOpen || microphone.hasSound; ) {
        const interval = pause(microphone.isOpen ? PIECE_MS : 0);
        if (microphone.hasSound) {
          const bytes = new Uint8Array(await microphone.take().arrayBuffer());
          const wav = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
          queue.take(id, await call(id, "hear", { choices, number: number++, wav, known: queue.known(id) }));
        }
        await interval;
      }
      await end(id, {});
    } catch (error) {
      microphone.close();
      await end(id, { error: `The captions ended early. ${messageOf(error)}` });
    }
  };
}
