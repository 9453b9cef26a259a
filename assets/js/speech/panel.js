/** @import { Player, Tab } from "./main.js" */
/** @import { SavedNotice, TranscriptRecord } from "./records.js" */
import { failure, iconButton, make, part, progressBar, showValue, tell } from "../kit/elements.js";
import { formatButtons, save } from "./downloads.js";
import { DOUBTFUL } from "./lines.js";
import { choicesIn, transcribeAgain } from "./sources.js";
import { clock, tidy } from "./text.js";

/** The open transcript's name, notices, progress and downloads. @param {Tab} tab @param {Player} player */
export function showPanel(tab, player) {
  const { element, client, library, queue, setup } = tab;
  const root = part(element, ".editor");
  const nameField = part(root, ".name", HTMLInputElement);
  const trackField = part(root, ".track", HTMLSelectElement);
  /** @type {Partial<TranscriptRecord>} */
  let shown = {};

  /** Send the open transcript to the server. @param {string} action @param {(result: any) => void} use */
  function send(action, use, values = {}) {
    tab.editor.attempt(async ({ id, transcript }) => {
      use(await client.call(action, { file: { name: library.transcripts.get(id)?.name, transcript }, ...values }));
    });
  }

  part(root, ".downloads").append(...formatButtons((format) => send("write_file", save, { format })));
  nameField.onchange = () => library.transcripts.change(tab.editor.id, { name: tidy(nameField.value) || "Untitled" });
  part(root, ".again").onclick = () => {
    const again = { choices: choicesIn(element), track: trackField.hidden ? null : Number(trackField.value) };
    tab.editor.attempt(() => library.current && transcribeAgain(tab, { ...library.current, ...again }));
  };
  part(root, ".ask").onclick = () => {
    const { id: recording, transcript } = tab.editor;
    const cues = transcript.segments.map(({ text, start, end }) => ({ text, start, end }));
    send("as_document", (text) =>
      dispatchEvent(new CustomEvent("quartet:ask", { detail: { ...text, recording, cues } })),
    );
  };
  part(root, ".ask").hidden = !setup.canAsk;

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
    tell(part(root, ".fault"), tab.editor.fault);
    if (record === shown) return;
    if (record.id !== shown.id) {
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
