import { withText } from "./edits.js";

const LETTER = "[\\p{L}\\p{N}\\p{M}]";

/** Find and replace, within lines and in either case. A match is `{ index, start, end }`: a line, and offsets in it. */
export class Search {
  #form;
  #draft;
  #lines;
  #matches = [];
  #current = 0;
  #marked = [];

  constructor(form, toggle, library, draft, lines) {
    this.#form = form;
    this.#draft = draft;
    this.#lines = lines;
    const { query, whole, one, all } = form.elements;
    toggle.onclick = () => {
      form.hidden = !form.hidden;
      toggle.ariaExpanded = !form.hidden;
      query.focus();
      this.#draw();
    };
    query.oninput = () => this.#goTo(0);
    whole.onchange = () => this.#goTo(0);
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#goTo(this.#current + 1);
    };
    one.onclick = () => this.#replaceCurrent();
    all.onclick = () => this.#replaceAll();
    library.watch(() => this.#draw());
  }

  #goTo(number) {
    this.#current = number;
    this.#draw();
    if (this.#matches.length) this.#lines.reveal(this.#matches[this.#current].index);
  }

  #replaceCurrent() {
    const match = this.#matches[this.#current];
    this.#replace([match]);
    // Past the replacement, which may itself match.
    const end = match.start + this.#form.elements.replacement.value.length;
    const isLater = ({ index, start }) => index > match.index || (index === match.index && start >= end);
    this.#goTo(Math.max(0, this.#matches.findIndex(isLater)));
  }

  #replaceAll() {
    const count = this.#matches.length;
    this.#replace(this.#matches);
    this.#form.elements.count.value = `${count} replaced`;
  }

  #replace(matches) {
    const replacement = this.#form.elements.replacement.value;
    const segments = [...this.#draft.segments];
    // From the last, so that earlier offsets hold; and one by one, so that the words between keep their times.
    for (const { index, start, end } of matches.toReversed()) {
      const { text } = segments[index];
      segments[index] = withText(segments[index], text.slice(0, start) + replacement + text.slice(end));
    }
    this.#draft.set(
      segments.filter((segment) => segment.text),
      { selected: -1 },
    );
  }

  #find() {
    const { query, whole } = this.#form.elements;
    if (this.#form.hidden || !query.value) return [];
    const literal = query.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const pattern = new RegExp(whole.checked ? `(?<!${LETTER})${literal}(?!${LETTER})` : literal, "giu");
    return this.#draft.segments.flatMap(({ text }, index) =>
      Array.from(text.matchAll(pattern), (found) => ({
        index,
        start: found.index,
        end: found.index + found[0].length,
      })),
    );
  }

  #draw() {
    const { query, count, one, all } = this.#form.elements;
    this.#matches = this.#find();
    const total = this.#matches.length;
    if (this.#current >= total) this.#current = 0;
    if (total) count.value = `${this.#current + 1} of ${total}`;
    else count.value = query.value ? "Not found" : "";
    one.disabled = !total;
    all.disabled = !total;

    for (const word of this.#marked) word.classList.remove("found", "current");
    const words = this.#matches.map(({ index, start, end }) => this.#lines.wordsIn(index, start, end));
    this.#marked = words.flat();
    for (const word of this.#marked) word.classList.add("found");
    for (const word of words[this.#current] ?? []) word.classList.add("current");
  }
}
