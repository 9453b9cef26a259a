// All that the visitor has saved, as one zip. docs/saved-work.md describes the format.

import { NoAnswer, SignedOut } from "./client.js";
import { messageOf } from "./elements.js";
import { mergeConversation, transcriptKey } from "./merge.js";
import { newId, Store } from "./store.js";
import { readZip, ZipWriter } from "./zip.js";

/** @import { Client } from "./client.js" */
/** @import { Attachment } from "../conversation/records.js" */
/** @import { Conversation } from "../conversation/tree.js" */
/** @import { TranscriptRecord } from "../speech/records.js" */
/** @import { RecordingFile } from "./records.js" */

const MANIFEST = "quartet.json";
const FORMAT = { format: "quartet-archive", version: 1 };
const TABS = /** @type {const} */ (["chat", "vision"]);
const VERSIONS = /** @type {const} */ (["original", "copy"]); // of a recording
const MISSING = { name: "Missing file", notice: "The browser no longer had the file." };
// What macOS and Windows leave in a folder that is zipped again.
const CLUTTER = /\/$|(^|\/)(\.|__MACOSX\/|Thumbs\.db$|desktop\.ini$)/;

/** @param {string} tab @returns {{ conversations: Store<Conversation>, attachments: Store<Attachment & { added: number }> }} */
function storesOf(tab) {
  return { conversations: new Store(`${tab}.conversations`), attachments: new Store(`${tab}.attachments`) };
}

const stores = {
  chat: storesOf("chat"),
  vision: storesOf("vision"),
  /** @type {Store<TranscriptRecord>} */
  transcripts: new Store("transcripts"),
  /** @type {Store<{ id: string, original?: Blob, copy?: Blob }>} */
  recordings: new Store("recordings"),
};

/** How an export or an import is going. */
export class Report {
  counts = { conversation: 0, transcript: 0, recording: 0 };
  alreadySaved = 0;
  /** @type {string[]} */
  problems = [];
  #onProgress;

  /** @param {() => void} onProgress */
  constructor(onProgress) {
    this.#onProgress = onProgress;
  }

  /** Do one part of the work. If it fails, it is named and the rest goes on. @param {string} name @param {() => Promise<unknown>} work */
  async attempt(name, work) {
    try {
      await work();
    } catch (error) {
      if (error instanceof NoAnswer || error instanceof SignedOut) throw error; // so would all the rest
      const isFull = error instanceof DOMException && error.name === "QuotaExceededError";
      this.problems.push(`${name}: ${isFull ? "This browser's storage is full." : messageOf(error)}`);
    }
    this.#onProgress();
  }

  /** Such as "2 conversations and 1 recording". */
  get summary() {
    const counted = Object.entries(this.counts).filter(([, count]) => count);
    return new Intl.ListFormat("en-GB").format(
      counted.map(([noun, count]) => `${count} ${noun}${count > 1 ? "s" : ""}`),
    );
  }
}

/** @param {Report} report */
export async function exportArchive(report) {
  const zip = new ZipWriter();
  await zip.add(MANIFEST, jsonFile(FORMAT));
  for (const tab of TABS) {
    for (const id of await idsIn(stores[tab].conversations, report)) {
      await report.attempt(`Conversation ${id}`, () => exportConversation(zip, tab, id, report));
    }
  }
  for (const id of await idsIn(stores.transcripts, report)) {
    await report.attempt(`Transcript ${id}`, () => exportTranscript(zip, id, report));
  }
  return zip.finish();
}

/** @param {Store<any>} store @param {Report} report */
function idsIn(store, report) {
  return store.ids().catch(() => {
    report.problems.push("This browser's storage could not be read, so the zip has only what this page holds.");
    return store.unsavedIds;
  });
}

/** @param {ZipWriter} zip @param {typeof TABS[number]} tab @param {string} id @param {Report} report */
async function exportConversation(zip, tab, id, report) {
  const record = await stores[tab].conversations.get(id);
  if (!record) return; // it has just been deleted
  const attachments = [];
  for (const id of new Set(record.messages.flatMap((message) => message.attachments))) {
    attachments.push((await stores[tab].attachments.get(id)) ?? { id, ...MISSING });
  }
  await zip.add(`${tab}/${encodeURIComponent(id)}.json`, conversationFile(record, attachments));
  report.counts.conversation++;
}

/** demos/conversations/saved.py holds the format. @param {Conversation} conversation @param {object[]} attachments */
export function conversationFile(conversation, attachments) {
  const messages = conversation.messages.map(({ html, progress, heartbeat, ...message }) => message);
  const files = attachments.map((attachment) => ({ ...attachment, added: undefined, pdf: undefined }));
  return jsonFile({ format: "quartet-chat", version: 2, ...conversation, messages, attachments: files }, 2);
}

/** @param {ZipWriter} zip @param {string} id @param {Report} report */
async function exportTranscript(zip, id, report) {
  const record = await stores.transcripts.get(id);
  if (!record) return;
  /** @type {Record<string, RecordingFile>} */
  const recording = {};
  await report.attempt(`The recording of ${record.name}`, async () => {
    const files = await stores.recordings.get(id);
    if (files && !files.original && !files.copy) throw new Error("It was too large for this browser to keep.");
    for (const version of VERSIONS) {
      const file = files?.[version];
      if (!file) continue;
      const name = file instanceof File ? file.name : version;
      const path = `recordings/${encodeURIComponent(id)}/${version}${name.match(/\.\w+$/) ?? ""}`;
      await zip.add(path, file);
      recording[version] = { path, name, type: file.type };
    }
    if (files) report.counts.recording++;
  });
  await zip.add(`transcripts/${encodeURIComponent(id)}.json`, jsonFile({ ...record, recording }));
  report.counts.transcript++;
}

/** @param {object} value */
function jsonFile(value, indent = 0) {
  return new Blob([JSON.stringify(value, null, indent)], { type: "application/json" });
}

/** The server checks each record before it is saved. Recordings never leave the browser. @param {File} zip @param {Client} client @param {Report} report */
export async function importArchive(zip, client, report) {
  const entries = await entriesOf(zip);
  const savedTranscripts = new Map(
    (await stores.transcripts.all()).map((record) => [transcriptKey(record), record.id]),
  );
  for (const [path, read] of entries) {
    const [folder] = path.split("/");
    if (path === MANIFEST || folder === "recordings") continue;
    await report.attempt(`${zip.name}, ${path}`, async () => {
      if (folder === "chat" || folder === "vision") {
        await importConversation(
          folder,
          await client.call("check_conversation", { text: await (await read()).text() }),
          report,
        );
      } else if (folder === "transcripts") {
        const { record, recording } = await client.call("check_transcript", { text: await (await read()).text() });
        const id = await importTranscript(record, savedTranscripts, report);
        await report.attempt(`The recording of ${record.name}`, () => importRecording(id, recording, entries, report));
      } else throw new Error("It is no part of an export.");
    });
  }
}

/** By path from the manifest's folder, which is not the zip's top if the export was unpacked and zipped again. @param {File} zip */
async function entriesOf(zip) {
  const entries = [...(await readZip(zip))].filter(([name]) => !CLUTTER.test(name));
  const manifest = entries.find(([name]) => name.split("/").pop() === MANIFEST);
  const { format, version } = manifest ? JSON.parse(await (await manifest[1]()).text()) : {};
  if (!manifest || format !== FORMAT.format) throw new Error('The zip was not made by "Export everything".');
  if (version !== FORMAT.version) throw new Error(`It has version ${version}; this Quartet reads ${FORMAT.version}.`);
  const top = manifest[0].slice(0, -MANIFEST.length);
  return new Map(entries.map(([name, read]) => [name.startsWith(top) ? name.slice(top.length) : `../${name}`, read]));
}

/** @param {typeof TABS[number]} tab @param {{ conversation: Conversation, attachments: Attachment[] }} checked @param {Report} report */
async function importConversation(tab, { conversation, attachments }, report) {
  const merge = (/** @type {Conversation | undefined} */ saved) =>
    saved ? mergeConversation(saved, conversation) : conversation;
  const saved = await stores[tab].conversations.get(conversation.id);
  if (merge(saved) === saved) {
    report.alreadySaved++;
    return;
  }
  // Attachments come first, so that no open page ever sees the conversation without them.
  const needed = new Set(merge(saved).messages.flatMap((message) => message.attachments));
  for (const attachment of attachments.filter(({ id }) => needed.has(id))) {
    await stores[tab].attachments.commit(attachment.id, () => ({ ...attachment, added: Date.now() }));
  }
  await stores[tab].conversations.commit(conversation.id, merge);
  report.counts.conversation++;
}

/**
 * Returns the id under which it is saved. If a saved version of it was edited otherwise, both are kept.
 * @param {TranscriptRecord} record @param {Map<string, string>} savedIds by `transcriptKey` @param {Report} report
 */
async function importTranscript(record, savedIds, report) {
  const key = transcriptKey(record);
  const savedId = savedIds.get(key);
  if (savedId) {
    report.alreadySaved++;
    return savedId;
  }
  const isTaken = await stores.transcripts.get(record.id);
  const added = isTaken ? { ...record, id: newId(), name: `${record.name} (imported)` } : record;
  await stores.transcripts.commit(added.id, (saved) => saved ?? added);
  savedIds.set(key, added.id);
  report.counts.transcript++;
  return added.id;
}

/** @param {string} id @param {Record<string, RecordingFile>} recording @param {Map<string, () => Promise<Blob>>} entries @param {Report} report */
async function importRecording(id, recording, entries, report) {
  const saved = await stores.recordings.get(id);
  if (saved?.original || saved?.copy || !Object.keys(recording).length) return;
  /** @type {Record<string, File>} */
  const files = {};
  for (const [version, { path, name, type }] of Object.entries(recording)) {
    const read = entries.get(path);
    if (!read) throw new Error("It is not in the zip.");
    files[version] = new File([await read()], name, { type });
  }
  await stores.recordings.commit(id, () => ({ ...files, id }));
  report.counts.recording++;
}
