import { withTurns } from "./edits.js";

const MAX_STEPS = 200;

/** The open transcript's segments, which line is selected, and the steps to undo. Every edit goes through here. */
export class Draft {
  selected = -1;
  #library;
  #id = null;
  #known = null; // the segments as the last edit left them
  #undos = [];
  #redos = [];

  /** Make it before the views, so that it has seen a change when they draw. */
  constructor(library) {
    this.#library = library;
    library.watch(() => {
      if (this.#id === library.current?.id && this.#known === this.segments) return;
      // Another transcript was opened, or this one was changed elsewhere.
      if (this.#id !== library.current?.id) this.selected = -1;
      this.#id = library.current?.id;
      this.#known = this.segments;
      this.#undos = [];
      this.#redos = [];
    });
  }

  get segments() {
    return this.#library.current?.transcript.segments ?? [];
  }

  get isEditable() {
    return Boolean(this.#library.current) && !this.#library.workOn(this.#id);
  }

  get canUndo() {
    return this.#undos.length > 0;
  }

  get canRedo() {
    return this.#redos.length > 0;
  }

  select(index) {
    this.selected = index;
    this.#library.redraw();
  }

  /** With `amend`, the change joins the last step, as the keystrokes of one correction do. */
  set(segments, { selected = this.selected, amend = false } = {}) {
    if (!amend) this.#undos = [...this.#undos, this.#step()].slice(-MAX_STEPS);
    this.#redos = [];
    this.#apply({ segments: withTurns(segments), selected });
  }

  undo() {
    if (!this.canUndo) return;
    this.#redos.push(this.#step());
    this.#apply(this.#undos.pop());
  }

  redo() {
    if (!this.canRedo) return;
    this.#undos.push(this.#step());
    this.#apply(this.#redos.pop());
  }

  #step() {
    return { segments: this.segments, selected: this.selected };
  }

  #apply({ segments, selected }) {
    this.#known = segments;
    this.selected = selected;
    this.#library.change(this.#id, { transcript: { ...this.#library.current.transcript, segments } });
  }
}
