/** @import { Tab } from "./main.js" */
/** @import { TranscriptRecord } from "./records.js" */
import { part, reporting, setText } from "../kit/elements.js";
import { SavedList } from "../kit/saved-list.js";
import { formatButtons, save } from "./downloads.js";
import { openTranscript, transcribeAgain } from "./sources.js";

/** The list of transcripts, and under it the zip of the queue that the open one came in. @param {Tab} tab */
export function showSaved(tab) {
  const { element, client, library, recordings, setup } = tab;
  const panel = part(element, ".batch");
  const fault = part(panel, ".notice");
  const isPartial = (/** @type {TranscriptRecord} */ { transcript }) =>
    transcript.notices.some(({ text }) => text === setup.unfinished);
  const isUnfinished = (/** @type {TranscriptRecord} */ record) => record.error || record.outcome === "Stopped";
  const batch = () => library.records.filter(({ batch }) => batch && batch === library.current?.batch).reverse();
  const zipped = () => batch().filter(({ transcript }) => transcript.segments.length);

  const list = new SavedList({
    client,
    noun: "transcript",
    open: (id) => library.open(id),
    remove: (id) => Promise.all([library.transcripts.remove(id), recordings.remove(id)]),
    importFile: (file) => openTranscript(tab, file),
  });
  panel.after(list.element);

  const saveZip = reporting(fault, async (/** @type {string} */ format) => {
    const files = zipped().map(({ name, transcript }) => ({ name, transcript }));
    save(await client.call("write_zip", { files, format }));
  });
  part(panel, ".zip").append(...formatButtons(saveZip));
  part(panel, ".resume button").onclick = reporting(fault, async () => {
    for (const record of batch().filter(isUnfinished)) await transcribeAgain(tab, record);
  });

  /** @param {TranscriptRecord} record */
  function noteOn(record) {
    const job = library.jobs.get(record.id);
    if (job) return job.fraction ? `${job.stage}, ${Math.round(100 * job.fraction)}%` : job.stage;
    if (isPartial(record)) return "Partial";
    if (isUnfinished(record)) return record.error ? "Failed" : "Stopped";
    if (!record.transcript.segments.length) return "Empty";
    return new Date(record.created).toLocaleDateString(undefined, { month: "short", day: "numeric" });
  }

  library.watch(() => {
    const entries = library.records.map((record) => ({
      id: record.id,
      title: record.name,
      text: () => record.transcript.segments.map(({ text }) => text).join(" "),
      note: noteOn(record),
      warning: Boolean(record.error),
      locked: Boolean(library.jobs.get(record.id)),
    }));
    list.draw(entries, { openId: library.openId, problem: library.transcripts.problem });

    const [files, filled] = [batch(), zipped()];
    const partial = filled.filter(isPartial).length;
    panel.hidden = files.length < 2 || files.some(({ id }) => library.jobs.get(id));
    part(panel, ".zip").hidden = !filled.length;
    part(panel, ".resume").hidden = !files.some(isUnfinished);
    const share = filled.length < files.length || partial ? `${filled.length} of` : "all";
    setText(part(panel, ".zip span"), `Zip of ${share} ${files.length}${partial ? ` (${partial} partial)` : ""}`);
  });
}
