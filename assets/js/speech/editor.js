/** @import { Client } from "../kit/client.js" */
/** @import { Library } from "./library.js" */
/** @import { Change, SavedSegment as Line, SavedTranscript } from "./records.js" */
/** @typedef {{ transcript: SavedTranscript, selected: Line | undefined }} Step */
import { messageOf } from "../kit/elements.js";
import { isTimed } from "./text.js";

const MAX_STEPS = 200;

/**
 * The edits to one transcript, and the steps to undo. No line is changed in place.
 * Text and names are changed here. Whatever decides a word's time is asked of demos/transcripts/editing.py.
 */
export class Editor {
  /** @type {Line | undefined} */
  selected;
  /** @type {Step[]} */
  undos = [];
  /** @type {Step[]} */
  redos = [];
  /** @type {number | null} */
  duration = null; // of the recording, once the player has it
  /** @type {Promise<unknown>} */
  settled = Promise.resolve(); // when the server has answered every edit so far
  fault = ""; // why the last attempt failed
  /** @type {WeakMap<Line, Line | undefined>} */
  #successors = new WeakMap();
  #client;
  #library;

  /** @param {Client} client @param {Library} library @param {{ id: string, transcript: SavedTranscript }} record */
  constructor(client, library, { id, transcript }) {
    this.#client = client;
    this.#library = library;
    this.id = id;
    this.transcript = transcript;
  }

  get lines() {
    return this.transcript.segments;
  }

  /** @param {Line | undefined} line */
  select(line) {
    this.selected = this.#latest(line);
    this.fault = "";
    this.#library.redraw();
  }

  /** Run a task once the edits before it are answered. @param {(editor: Editor) => unknown} task */
  async attempt(task) {
    this.fault = "";
    await this.settled.then(() => task(this)).catch((error) => (this.fault = messageOf(error)));
    this.#library.redraw();
  }

  /** With `amend`, it joins the last step, as keystrokes do. @param {Partial<SavedTranscript>} fields */
  change(fields, { amend = false, selected = this.selected } = {}) {
    if (!amend) {
      this.undos = [...this.undos, { transcript: this.transcript, selected: this.selected }].slice(-MAX_STEPS);
      this.redos = [];
    }
    this.#show({ transcript: { ...this.transcript, ...fields }, selected });
  }

  /** @param {(line: Line) => Line[] | null | undefined} replacementsOf gives nothing for a line that stays */
  replace(replacementsOf, { amend = false } = {}) {
    const lines = this.lines.flatMap((line) => {
      const replacements = replacementsOf(line);
      if (replacements) this.#successors.set(line, replacements.at(-1));
      return replacements ?? line;
    });
    this.change({ segments: lines.sort((a, b) => a.start - b.start) }, { amend });
  }

  /** Undo is `(undos, redos)`, and redo the reverse. @param {Step[]} from @param {Step[]} to */
  step(from, to) {
    const step = from.pop();
    if (!step) return;
    to.push({ transcript: this.transcript, selected: this.selected });
    this.#show(step);
    this.retime();
  }

  /** Have the server change the selected line, after the edits before this one. @param {Change} change */
  edit(change) {
    const line = this.selected;
    const done = this.settled.then(() => this.#edit(line, change));
    this.settled = done.catch(() => {});
    return this.attempt(() => done);
  }

  /** Have the server time the words that were typed. If it cannot now, a download or the next correction does. */
  async retime() {
    const isTyped = this.lines.map((line) => !isTimed(line));
    const lines = this.lines.filter((_, at) => isTyped[at - 1] || isTyped[at] || isTyped[at + 1]);
    if (lines.length) await this.#ask("retime", lines, {}).catch(() => {});
  }

  /** @param {Line | undefined} line @param {Change} change */
  async #edit(line, change) {
    const at = this.lines.indexOf(/** @type {Line} */ (this.#latest(line)));
    if (at < 0) return;
    const first = Math.max(0, at - 1);
    const applied = await this.#ask("edit", this.lines.slice(first, at + 3), { index: at - first, change });
    if (!applied) await this.#edit(line, change);
  }

  /** False if a line was changed meanwhile. @param {string} action @param {Line[]} lines @param {object} values */
  async #ask(action, lines, values) {
    const duration = this.duration ?? (this.transcript.language ? this.transcript.duration : null);
    /** @type {(Line[] | null)[]} */
    const answer = await this.#client.call(action, { lines, duration, ...values });
    if (this.#library.transcripts.get(this.id)?.transcript !== this.transcript) {
      throw new Error("The transcript was changed in another tab. Try again.");
    }
    const present = new Set(this.lines);
    if (lines.some((line, at) => answer[at] && !present.has(line))) return false;
    const replacements = new Map(lines.map((line, at) => [line, answer[at]]));
    this.replace((line) => replacements.get(line), { amend: action === "retime" });
    return true;
  }

  /** What a line has become, unless it was deleted. @param {Line | undefined} line @returns {Line | undefined} */
  #latest(line) {
    return !line || this.lines.includes(line) ? line : this.#latest(this.#successors.get(line));
  }

  /** @param {Step} step */
  #show({ transcript, selected }) {
    this.transcript = transcript;
    this.selected = this.#latest(selected);
    this.#library.transcripts.change(this.id, { transcript });
  }
}
