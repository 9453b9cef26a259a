// The Speech tab, on the markup of assets/html/speech.html. demos/speech/tab.py is the other end.
/** @import { Block } from "../kit/client.js" */
/** @import { SpeechSetup } from "./records.js" */
import { Editor } from "./editor.js";
import { Library } from "./library.js";
import { showLines } from "./lines.js";
import { showPanel } from "./panel.js";
import { showPlayer } from "./player.js";
import { Queue } from "./queue.js";
import { Recordings } from "./recordings.js";
import { showSaved } from "./saved.js";
import { showSearch } from "./search.js";
import { showSources } from "./sources.js";
import { showTools } from "./tools.js";

/**
 * What every view is given. `editor` is the open transcript's.
 * @typedef {Block<SpeechSetup> & { library: Library, recordings: Recordings, queue: Queue, editor: Editor }} Tab
 * @typedef {ReturnType<typeof showLines>} Lines
 * @typedef {ReturnType<typeof showPlayer>} Player
 */

/** @param {Block<SpeechSetup>} block */
export async function start(block) {
  const { client, setup } = block;
  const library = new Library(setup.blankRecord);
  await Promise.all([library.transcripts.load(), library.jobs.load()]);
  const recordings = new Recordings(client);
  const queue = new Queue(client, library, recordings);
  const tab = { ...block, library, recordings, queue, editor: new Editor(client, library, library.blank) };

  // Before the views draw: another transcript may have been opened, or this one changed by a job or another tab.
  library.watch(() => {
    const { id, transcript } = library.current ?? library.blank;
    if (id === tab.editor.id && transcript === tab.editor.transcript) return;
    const wasOpened = id !== tab.editor.id;
    tab.editor = new Editor(client, library, { id, transcript });
    if (wasOpened && !library.jobs.get(id)) tab.editor.retime();
  });
  const player = showPlayer(tab, (time) => lines.follow(time));
  const lines = showLines(tab, player);
  showTools(tab, lines, player);
  showSearch(tab, lines);
  showPanel(tab, player);
  showSources(tab);
  showSaved(tab);
  library.standStillDuringClicks();
  library.redraw();
}
