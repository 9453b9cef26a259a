/** @import { Tab } from "./main.js" */
/** @import { Choices, TranscriptRecord } from "./records.js" */
import { acceptDrops, button, filePicker, messageOf, part, reporting } from "../kit/elements.js";
import { transcriptKey } from "../kit/merge.js";
import { Microphone } from "../kit/microphone.js";
import { liveCaptions } from "./captions.js";

const TRANSCRIPT_FILE = /\.(json|srt|vtt)$/i;
const BY_NAME = new Intl.Collator(undefined, { numeric: true });

/** Where transcripts come from: files, examples, a recording and live captions. It also has Stop. @param {Tab} tab */
export function showSources(tab) {
  const { element, client, library, queue, setup } = tab;
  const notice = part(element, ".sources .notice");
  const meter = part(element, "meter", HTMLMeterElement);
  const [record, captions, stop] = part(element, ".microphone").querySelectorAll("button");
  const caption = liveCaptions(tab);
  /** @type {Microphone | null} */
  let microphone = null;

  /** @type {(name: string, file: Blob) => string} */
  const transcribe = (name, file) => queue.add(name, file, { choices: choicesIn(element) });
  const addFiles = reporting(notice, async (/** @type {File[]} */ files) => {
    files.sort((a, b) => BY_NAME.compare(a.name, b.name));
    const ids = files.filter(({ name }) => !TRANSCRIPT_FILE.test(name)).map((file) => transcribe(stemOf(file), file));
    if (ids.length) library.open(ids[0]);
    /** @type {string[]} */
    const faults = [];
    for (const file of files.filter(({ name }) => TRANSCRIPT_FILE.test(name))) {
      await openTranscript(tab, file).catch((error) => faults.push(`${file.name}: ${messageOf(error)}`));
    }
    if (faults.length) throw new Error(faults.join(" "));
  });
  acceptDrops(element, addFiles);
  part(element, ".drop").append(filePicker({ className: "files", multiple: true, hidden: false }, addFiles));
  for (const [number, label] of setup.examples.entries()) {
    const file = async () => client.download(await client.call("example", { number }));
    const add = reporting(notice, async () => library.open(transcribe(label, await file())));
    part(element, ".examples").append(button(label, add));
  }

  /** @param {HTMLButtonElement} toggle opens and closes it @param {(open: Microphone) => Promise<void>} use */
  function onMicrophone(toggle, use) {
    const label = toggle.textContent;
    toggle.onclick = reporting(notice, async () => {
      if (microphone) return microphone.close();
      record.disabled = captions.disabled = true;
      try {
        microphone = await Microphone.open((level) => (meter.value = level));
        show(toggle, toggle.dataset.stop ?? "", false);
        microphone.closed.then(() => show(toggle, "Finishing…", true));
        await use(microphone);
      } finally {
        microphone = null;
        toggle.textContent = label;
        record.disabled = captions.disabled = false;
      }
    });
  }

  /** @param {HTMLButtonElement} toggle @param {string} textContent @param {boolean} disabled */
  function show(toggle, textContent, disabled) {
    Object.assign(toggle, { textContent, disabled });
    draw();
  }

  onMicrophone(captions, (open) => caption(datedName("Captions"), open, choicesIn(element)));
  onMicrophone(record, async (open) => {
    const warn = (/** @type {Event} */ event) => event.preventDefault();
    addEventListener("beforeunload", warn); // until it ends, a recording exists only in this page
    await open.closed;
    removeEventListener("beforeunload", warn);
    library.open(transcribe(datedName("Recording"), open.take()));
  });
  stop.onclick = () => (microphone?.isOpen ? microphone.close() : queue.stop());

  function draw() {
    meter.hidden = !microphone?.isOpen;
    stop.disabled = !microphone?.isOpen && !queue.files.length;
  }
  library.watch(draw);

  /** Hide the options that the model would refuse. @param {string[]} capabilities */
  function offer(capabilities) {
    for (const label of element.querySelectorAll("label")) {
      if (label.dataset.needs) label.hidden = !capabilities.includes(label.dataset.needs);
    }
  }
  client.call("capabilities").then(offer, () => {}); // the model's banner says why it is not available
  part(element, ".options form").onsubmit = (event) => event.preventDefault();
}

/** @param {HTMLElement} element @returns {Choices} */
export function choicesIn(element) {
  return Object.fromEntries(new FormData(part(element, ".options form", HTMLFormElement)));
}

/** Gives false if it is saved already, and opens that one. @param {Tab} tab @param {File} file */
export async function openTranscript({ client, library }, file) {
  const transcript = await client.call("open_file", { path: await client.upload(file) });
  const name = stemOf(file);
  const isSame = (/** @type {TranscriptRecord} */ record) =>
    record.name === name && transcriptKey(record) === transcriptKey({ ...record, transcript });
  const saved = library.records.find(isSame);
  library.open(saved?.id ?? library.add(name, { transcript }));
  return !saved;
}

/**
 * The new transcript takes the old one's place in its zip. The old one is kept if it has lines.
 * @param {Tab} tab @param {TranscriptRecord} record
 */
export async function transcribeAgain({ library, queue, recordings }, { id, name, batch, transcript, choices, track }) {
  const { original } = await recordings.get(id);
  if (!original) throw new Error(`This browser does not have the recording of "${name}". Add it first.`);
  const again = queue.add(name, original, { choices, track, batch });
  if (library.openId === id) library.open(again);
  if (transcript.segments.length) library.transcripts.change(id, { batch: null });
  else await Promise.all([library.transcripts.remove(id), recordings.remove(id)]);
}

/** @param {File} file */
function stemOf({ name }) {
  return name.replace(/(?<=.)\.\w{1,5}$/, "");
}

/** Such as "Recording 2026-03-14 09.30", which is a good name for a file too. @param {string} kind */
function datedName(kind) {
  const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString();
  return `${kind} ${local.slice(0, 10)} ${local.slice(11, 16).replace(":", ".")}`;
}
