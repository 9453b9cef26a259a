import { make, reporting, setChildren, setText, tell } from "./dom.js";
import { downloadZip, formatButtons } from "./downloads.js";

const SAVED = "Saved in this browser only.";
const NOT_SAVED = "This browser's storage is full or blocked. Download the JSON of what you want to keep.";

/** The list of transcripts, which also shows the queue, and the zip of a queue that has ended. */
export class SavedList {
  #root;
  #services;
  #items = new Map(); // by id

  constructor(root, services) {
    this.#root = root;
    this.#services = services;
    const save = (extension) => downloadZip(services.server, this.#zipped(), extension);
    root.querySelector(".zip").append(...formatButtons(reporting(root.querySelector(".notice"), save)));
    services.library.watch(() => this.#draw());
  }

  #draw() {
    const { library, queue } = this.#services;
    const { records } = library;
    this.#root.hidden = !records.length;
    this.#items = new Map(records.map(({ id }) => [id, this.#items.get(id) ?? this.#item(id)]));
    for (const record of records) this.#fill(this.#items.get(record.id), record);
    setChildren(this.#root.querySelector("ul"), [...this.#items.values()]);

    const count = this.#zipped().length;
    const zip = this.#root.querySelector(".zip");
    zip.hidden = queue.isRunning || queue.batch.length < 2 || !count;
    const share = count < queue.batch.length ? `${count} of ${queue.batch.length}` : `all ${count}`;
    setText(zip.firstElementChild, `Zip of ${share}`);
    const footnote = this.#root.querySelector(".footnote");
    setText(footnote, library.saveFailed ? NOT_SAVED : SAVED);
    footnote.classList.toggle("warning", library.saveFailed);
  }

  #item(id) {
    const title = make("button", { type: "button", className: "title", dir: "auto" });
    title.onclick = () => this.#services.library.open(id);
    const remove = make("button", { type: "button", className: "remove", onclick: () => this.#remove(id) }, "×");
    return make("li", {}, title, make("small"), remove);
  }

  #fill(item, record) {
    const { library } = this.#services;
    const [title, state, remove] = item.children;
    const work = library.workOn(record.id);
    item.classList.toggle("open", record === library.current);
    setText(title, record.name);
    tell(state, work ? progressOf(work) : stateOf(record));
    state.classList.toggle("warning", Boolean(record.error));
    remove.ariaLabel = `Delete ${record.name}`;
    remove.disabled = Boolean(work);
  }

  #remove(id) {
    const { library, recordings } = this.#services;
    if (!confirm(`Delete "${library.get(id).name}" and this browser's copy of its recording?`)) return;
    library.remove(id);
    recordings.remove(id);
  }

  #zipped() {
    const { library, queue } = this.#services;
    return queue.batch.map((id) => library.get(id)).filter((record) => record?.transcript.segments.length);
  }
}

function progressOf({ stage, fraction }) {
  return fraction ? `${stage}, ${Math.round(100 * fraction)}%` : stage;
}

function stateOf({ error, outcome, transcript, created }) {
  if (error) return "Failed";
  if (outcome === "Stopped") return outcome;
  if (!transcript.segments.length) return "Empty";
  return new Date(created).toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "numeric",
  });
}
