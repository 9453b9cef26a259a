import { make, reporting } from "./dom.js";
import { merged, speakersOf, split, tidy, withTimes } from "./edits.js";
import { COLOURS } from "./lines.js";
import { clock, parseClock } from "./time.js";

/** The controls that change the selected line, rename speakers, and undo. */
export class Tools {
  #root;
  #draft;
  #shownSegment;
  #shownSpeakers = "";

  constructor(root, library, draft, lines) {
    this.#root = root;
    this.#draft = draft;
    const on = (selector, event, action) => {
      const control = root.querySelector(selector);
      control.addEventListener(
        event,
        reporting(root.querySelector(".fault"), () => action(control.value)),
      );
    };
    on(".start", "change", (text) => this.#setTimes(parseClock(text), this.#segment.end));
    on(".end", "change", (text) => this.#setTimes(this.#segment.start, parseClock(text)));
    on(".speaker", "change", (name) => this.#replace(1, withSpeaker(this.#segment, name)));
    on(".split", "click", () => this.#replace(1, ...split(this.#segment, lines.caret)));
    on(".merge", "click", () => this.#replace(2, merged(this.#segment, draft.segments[draft.selected + 1])));
    on(".delete", "click", () => draft.set(draft.segments.toSpliced(draft.selected, 1), { selected: -1 }));
    on(".undo", "click", () => draft.undo());
    on(".redo", "click", () => draft.redo());
    library.watch(() => this.#draw());
  }

  get #segment() {
    return this.#draft.segments[this.#draft.selected];
  }

  /** Replace `count` lines, from the selected one on. */
  #replace(count, ...replacements) {
    const { segments, selected } = this.#draft;
    const sorted = segments.toSpliced(selected, count, ...replacements).sort((a, b) => a.start - b.start);
    this.#draft.set(sorted, { selected: sorted.indexOf(replacements.at(-1)) });
  }

  #setTimes(start, end) {
    // A start past the end moves the whole line, or it could never be moved far in two steps.
    const length = this.#segment.end - this.#segment.start;
    const isMoved = start !== this.#segment.start && start >= end;
    this.#replace(1, withTimes(this.#segment, start, isMoved ? start + length : end));
  }

  #rename(from, to) {
    this.#draft.set(this.#draft.segments.map((each) => (each.speaker === from ? withSpeaker(each, to) : each)));
  }

  #draw() {
    const { segments, selected, canUndo, canRedo } = this.#draft;
    const find = (selector) => this.#root.querySelector(selector);
    const segment = this.#segment;
    find(".line-tools").disabled = !segment;
    find(".merge").disabled = selected === segments.length - 1;
    find(".undo").disabled = !canUndo;
    find(".redo").disabled = !canRedo;
    if (segment !== this.#shownSegment) {
      this.#shownSegment = segment;
      find(".start").value = segment ? clock(segment.start, 2) : "";
      find(".end").value = segment ? clock(segment.end, 2) : "";
      find(".speaker").value = segment?.speaker ?? "";
    }
    this.#drawSpeakers(speakersOf(segments));
  }

  #drawSpeakers(names) {
    if (JSON.stringify(names) === this.#shownSpeakers) return;
    this.#shownSpeakers = JSON.stringify(names);
    this.#root.querySelector("datalist").replaceChildren(...names.map((value) => make("option", { value })));
    const row = this.#root.querySelector(".speakers");
    row.hidden = !names.length;
    // The fields stay in place, so that Tab leads from one renamed speaker to the next.
    const fields = [...row.querySelectorAll("input")];
    for (const extra of fields.slice(names.length)) extra.remove();
    names.forEach((name, index) => {
      const field =
        fields[index] ?? row.appendChild(make("input", { className: `colour-${index % COLOURS}`, dir: "auto" }));
      field.value = name;
      field.ariaLabel = `Rename speaker ${name}`;
      field.onchange = () => this.#rename(name, field.value);
    });
  }
}

function withSpeaker(segment, name) {
  return { ...segment, speaker: tidy(name) || null, new_speaker: false };
}
