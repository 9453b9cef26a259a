/** @import { Player, Tab } from "./main.js" */
/** @import { SavedNotice, TranscriptRecord } from "./records.js" */
import { download, failure, iconButton, make, part, progressBar, showValue, tell } from "../kit/elements.js";
import { blobOf, formatButtons } from "./downloads.js";
import { DOUBTFUL } from "./lines.js";
import { choicesIn, transcribeAgain } from "./sources.js";
import { clock, tidy } from "./text.js";

/** The open transcript's name, notices, progress and downloads. @param {Tab} tab @param {Player} player */
export function showPanel(tab, player) {
  const { element, client, library, queue, setup, action } = tab;
  const root = part(element, ".editor");
  const nameField = part(root, ".name", HTMLInputElement);
  const trackField = part(root, ".track", HTMLSelectElement);
  /** @type {Partial<TranscriptRecord>} */
  let shown = {};

  /** The open transcript with its name, once its edits are answered. */
  async function settledFile() {
    const { editor } = tab;
    await editor.settled;
    return { name: library.transcripts.get(editor.id)?.name, transcript: editor.transcript };
  }

  const save = action(async (format) => {
    const written = await client.call("write_file", { file: await settledFile(), format });
    download(written.name, blobOf(written));
  });
  part(root, ".downloads").append(...formatButtons(save));
  nameField.onchange = () => library.transcripts.change(tab.editor.id, { name: tidy(nameField.value) || "Untitled" });
  part(root, ".again").onclick = action(() => {
    const track = trackField.hidden ? null : Number(trackField.value);
    return library.current && transcribeAgain(tab, { ...library.current, choices: choicesIn(element), track });
  });
  part(root, ".ask").hidden = !setup.canAsk;
  part(root, ".ask").onclick = action(async () => {
    const detail = await client.call("as_document", { file: await settledFile() });
    dispatchEvent(new CustomEvent("quartet:ask", { detail })); // the Chat tab listens for this
  });

  /** @param {SavedNotice} notice @param {number} index */
  function noticeNode({ text, start, end }, index) {
    const dismiss = () => tab.editor.change({ notices: tab.editor.transcript.notices.toSpliced(index, 1) });
    const span = make("span", {}, text);
    if (start !== null && end !== null) {
      const times = `${clock(start)} to ${clock(Math.ceil(end))}`;
      span.prepend(make("button", { type: "button", onclick: () => player.play(start, end) }, times), " ");
    }
    return make("p.notice", {}, span, iconButton("close", "Dismiss this notice", dismiss));
  }

  /** @param {TranscriptRecord} record */
  function factNodes({ transcript, outcome }) {
    const { segments, task, language, language_probability: probability } = transcript;
    const main = Object.values(setup.languages).find((name) => name.toLowerCase() === language);
    const others = new Set(
      segments.map((line) => setup.languages[line.language ?? ""]).filter((name) => name !== main),
    );
    const detected = probability ? `${main} (detected, ${Math.round(100 * probability)}%)` : main;
    const spoken = [detected, ...others].filter(Boolean).join(", ");
    const languages = task === "translate" ? `Translated into English${spoken && ` from ${spoken}`}` : spoken;
    const hasDoubts = segments.some(({ words }) => words.some((word) => word.probability < DOUBTFUL));
    const facts = [languages, outcome, hasDoubts && "Dotted words are doubtful"];
    return facts.filter(Boolean).map((fact) => make("span", {}, fact));
  }

  /** @param {TranscriptRecord} record */
  function trackOptions({ tracks, track }) {
    return tracks.map(({ number, language, title, default: isDefault }) => {
      const label = [`Track ${number}`, language, title].filter(Boolean).join(", ");
      return make("option", { value: String(number), selected: track ? number === track : isDefault }, label);
    });
  }

  library.watch(() => {
    const record = library.current;
    part(root, ".placeholder").hidden = Boolean(record);
    part(root, ".document").hidden = !record;
    if (!record) return;
    const job = library.jobs.get(record.id);
    root.classList.toggle("busy", Boolean(job));
    root.classList.toggle("empty", !record.transcript.segments.length);
    const place = queue.owns(record.id) ? "" : " in another tab";
    part(root, ".progress").replaceChildren(job ? progressBar({ ...job, stage: job.stage + place }) : "");
    if (record === shown) return;
    if (record.id !== shown.id) {
      tell(part(root, ".fault"));
      part(root, "#transcript").scrollTop = 0;
      nameField.value = record.name;
    }
    showValue(nameField, record.name);
    trackField.hidden = record.tracks.length < 2;
    if (record.tracks !== shown.tracks) trackField.replaceChildren(...trackOptions(record));
    part(root, ".notices").replaceChildren(failure(record.error), ...record.transcript.notices.map(noticeNode));
    part(root, ".facts").replaceChildren(...factNodes(record));
    shown = record;
  });
}
