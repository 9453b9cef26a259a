// The list of what a tab has saved: search, open, rename and delete, with import and export.

import { exportArchive, importArchive, Report } from "./archive.js";
import {
  button,
  download,
  filePicker,
  iconButton,
  keepingFocus,
  make,
  messageOf,
  setChildren,
  setText,
  tell,
} from "./elements.js";
import { isZip } from "./zip.js";

const PROBLEMS = {
  "": "",
  unsaved: "This browser's storage is full or blocked. Export what you want to keep.",
  unread: "This browser's storage is blocked or could not be read. Nothing was deleted. Export what you want to keep.",
};

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} title
 * @property {() => string} [text] what is searched, besides the title
 * @property {string} [note]
 * @property {boolean} [warning] the note is one
 * @property {boolean} [locked] it cannot be deleted just now
 */

/**
 * @typedef {object} Options
 * @property {import("./client.js").Client} client
 * @property {"conversation" | "transcript"} noun
 * @property {(id: string, searchWords: string[]) => unknown} open
 * @property {(id: string) => unknown} remove
 * @property {(id: string, name: string) => unknown} [rename]
 * @property {(file: File) => Promise<unknown>} [importFile] takes a file that is no zip, and gives false if it is saved already
 */

/** Without case or accents, so that "cote" finds "Côte". @param {string} text */
export function searchable(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

export class SavedList {
  #options;
  #search = make("input", { type: "search", placeholder: "Search", oninput: () => this.#drawRows() });
  #list = make("ul", { tabIndex: -1 });
  #footnote = make("small");
  #problem = make("p.notice", { role: "status", hidden: true });
  #transfers = make("fieldset.actions");
  #outcome = make("small.outcome", { role: "status", hidden: true });
  #failures = make("p.notice.failed", { role: "alert", hidden: true });
  /** @type {Entry[]} */
  #entries = [];
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map(); // by id; rows are kept, so that drawing loses no click and no name that is being typed
  /** @type {string | null | undefined} */
  #openId;

  /** @param {Options} options */
  constructor(options) {
    this.#options = options;
    const { noun } = options;
    const picker = filePicker({ multiple: true }, (files) => this.#import(files));
    const importButton = button("Import", () => picker.click());
    const exportButton = button("Export everything", () => this.#exportAll());
    this.#transfers.append(importButton, exportButton, picker);
    this.#search.ariaLabel = `Search ${noun}s`;
    this.element = make("nav.saved", { ariaLabel: `Saved ${noun}s` }, [
      make("h2", {}, `${noun}s`),
      [this.#search, this.#list, this.#footnote, this.#problem],
      [this.#transfers, this.#outcome, this.#failures],
    ]);
  }

  /** @param {Entry[]} entries @param {{ openId?: string | null, problem?: keyof typeof PROBLEMS }} state */
  draw(entries, { openId, problem = "" } = {}) {
    this.#entries = entries;
    this.#openId = openId;
    this.#search.hidden = !entries.length;
    tell(this.#problem, PROBLEMS[problem]);
    this.#drawRows();
  }

  get #searchWords() {
    return this.#search.hidden ? [] : searchable(this.#search.value).split(/\s+/).filter(Boolean);
  }

  #drawRows() {
    const words = this.#searchWords;
    const found = this.#entries.filter((entry) => {
      const text = words.length ? searchable(`${entry.title}\n${entry.text?.() ?? ""}`) : "";
      return words.every((word) => text.includes(word));
    });
    this.#rows = new Map(found.map((entry) => [entry.id, this.#row(entry)]));
    keepingFocus(this.#list, () => setChildren(this.#list, [...this.#rows.values()]));
    const nothingFound = words.length && !found.length;
    setText(
      this.#footnote,
      nothingFound ? `No ${this.#options.noun} has these words.` : whereSaved(this.#entries.length),
    );
  }

  /** @param {Entry} entry */
  #row({ id, title, note, warning, locked }) {
    const row = this.#rows.get(id) ?? this.#newRow(id);
    const [open, rename, remove] = row.querySelectorAll("button");
    const state = /** @type {HTMLElement} */ (row.querySelector("small"));
    row.ariaCurrent = String(id === this.#openId);
    setText(open, title);
    tell(state, note);
    state.classList.toggle("warning", Boolean(warning));
    rename.ariaLabel = `Rename ${title}`;
    remove.ariaLabel = `Delete ${title}`;
    remove.disabled = Boolean(locked);
    return row;
  }

  /** @param {string} id */
  #newRow(id) {
    const { open, remove, rename } = this.#options;
    const title = make("button.title", { type: "button", dir: "auto", onclick: () => open(id, this.#searchWords) });
    return make("li", {}, title, make("small"), [
      iconButton("edit", "Rename", () => this.#askName(id, title), { hidden: !rename }),
      iconButton("close", "Delete", () => confirm(`Delete "${title.textContent}"?`) && remove(id)),
    ]);
  }

  /** @param {string} id @param {HTMLElement} title */
  #askName(id, title) {
    const { noun, rename } = this.#options;
    const old = title.textContent;
    const field = make("input", { type: "text", value: old, ariaLabel: `Name of the ${noun}`, maxLength: 200 });
    field.onblur = () => {
      field.onblur = null;
      field.remove();
      title.hidden = false;
      if (field.value !== old) rename?.(id, field.value.trim());
    };
    field.onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") field.value = old;
      field.blur();
      title.focus();
    };
    title.hidden = true;
    title.before(field);
    field.focus();
    field.select();
  }

  #exportAll() {
    return this.#transfer("Export", async (report) => {
      const zip = await exportArchive(report);
      if (!report.summary) report.problems.push("There is nothing to export.");
      else download(`Quartet ${new Date().toLocaleDateString("sv")}.zip`, zip); // Swedish dates are ISO 8601's
    });
  }

  /** @param {File[]} files */
  #import(files) {
    const { client, importFile, noun } = this.#options;
    return this.#transfer("Import", async (report) => {
      for (const file of files) {
        await report.attempt(file.name, async () => {
          if (await isZip(file)) return importArchive(file, client, report);
          if (!importFile) throw new Error('It is no zip from "Export everything".');
          if ((await importFile(file)) === false) report.alreadySaved++;
          else report.counts[noun]++;
        });
      }
    });
  }

  /** @param {"Import" | "Export"} verb @param {(report: Report) => Promise<void>} work */
  async #transfer(verb, work) {
    const report = new Report(() => tell(this.#outcome, `${verb}ing… ${report.summary}`));
    tell(this.#outcome, `${verb}ing…`);
    tell(this.#failures, "");
    this.#transfers.disabled = true;
    await work(report).catch((error) => report.problems.push(`The ${verb.toLowerCase()} stopped. ${messageOf(error)}`));
    this.#transfers.disabled = false;
    const done = report.summary && `${verb}ed ${report.summary}.`;
    const skipped =
      report.alreadySaved && `${report.alreadySaved} ${report.alreadySaved > 1 ? "were" : "was"} here already.`;
    tell(this.#outcome, [done, skipped].filter(Boolean).join(" "));
    tell(this.#failures, [...new Set(report.problems)].join("\n"));
  }
}

/** Each address has its own storage, so another port or a new share link starts empty. @param {number} count */
function whereSaved(count) {
  if (count) return `Saved in this browser only, for ${location.host}.`;
  return `Nothing is saved in this browser for ${location.host}. Work that you did at another address or port is still kept for that one: export it there, and import it here.`;
}
