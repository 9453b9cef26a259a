import { make, setChildren, tell } from "./dom.js";
import { speakersOf, withText, withTurns, wordsOf } from "./edits.js";
import { clock } from "./time.js";

export const DOUBTFUL = 0.4; // a word's probability
export const COLOURS = 6; // of speakers, in speech.css

/** The transcript as lines. A click selects one and plays it, and the selected line's text can be typed in. */
export class Lines {
  caret = 0; // the offset in the selected line's text at which the cursor was last
  #box;
  #list;
  #draft;
  #library;
  #rows = new WeakMap(); // by segment, so that only changed lines are drawn again
  #typing = null; // { row, original, segment }: the row is the browser's to change until it loses the focus
  #playing = [];

  /** `onPlay(segment)` is called when a line is to be heard. */
  constructor(box, library, draft, onPlay) {
    this.#box = box;
    this.#list = box.querySelector(".lines");
    this.#library = library;
    this.#draft = draft;
    this.#list.onclick = ({ target }) => {
      const index = [...this.#list.children].indexOf(target.closest(".segment"));
      const isSelectingText = !document.getSelection().isCollapsed && !target.matches("button");
      if (index < 0 || target.isContentEditable || isSelectingText) return;
      this.caret = 0;
      draft.select(index);
      onPlay(draft.segments[index]);
    };
    this.#list.oninput = ({ target }) => this.#onInput(target);
    this.#list.onkeydown = (event) => this.#onKey(event);
    this.#list.addEventListener("focusout", ({ target }) => {
      const onlyTheWindowLostIt = document.activeElement === target;
      if (!onlyTheWindowLostIt) this.#endTyping();
    });
    document.addEventListener("selectionchange", () => this.#noteCaret());
    library.watch(() => this.#draw());
  }

  /** The elements of a line's words that overlap a range of its text. */
  wordsIn(index, start, end) {
    let offset = 0;
    return [...this.#list.children[index].lastChild.childNodes].filter((node) => {
      const nodeStart = offset;
      offset += node.textContent.length;
      return node instanceof Element && nodeStart < end && start < offset;
    });
  }

  /** Mark the line and the word that are spoken at this time. */
  follow(time) {
    const { segments, selected } = this.#draft;
    const isSpoken = (part) => part?.start <= time && time < part.end;
    const index = isSpoken(segments[selected]) ? selected : segments.findLastIndex(isSpoken);
    const row = this.#list.children[index];
    const word = row?.lastChild.children[wordsOf(segments[index]).findLastIndex((each) => each.start <= time)];
    if (row && row !== this.#playing[0] && !document.activeElement.isContentEditable) this.reveal(index);
    for (const node of this.#playing) node?.classList.remove("playing");
    this.#playing = [row, word];
    for (const node of this.#playing) node?.classList.add("playing");
  }

  /** Scroll the box, and never the page, until the line is in view. */
  reveal(index) {
    const line = this.#list.children[index].getBoundingClientRect();
    const box = this.#box.getBoundingClientRect();
    if (line.top < box.top || line.bottom > box.bottom) this.#box.scrollTop += line.top - box.top - box.height / 3;
  }

  #draw() {
    const { segments, selected, isEditable } = this.#draft;
    if (this.#typing?.segment !== segments[selected]) this.#typing = null;
    const work = this.#library.workOn(this.#library.current?.id);
    const wasAtEnd = this.#box.scrollTop + this.#box.clientHeight >= this.#box.scrollHeight - 40;
    const speakers = speakersOf(segments);

    const rows = segments.map((segment, index) => {
      const row = segment === this.#typing?.segment ? this.#typing.row : this.#rowOf(segment);
      const isSelected = isEditable && index === selected;
      const colour = `colour-${speakers.indexOf(segment.speaker) % COLOURS}`;
      if (row.firstChild.className !== colour) row.firstChild.className = colour;
      if (row.classList.contains("selected") !== isSelected) {
        row.classList.toggle("selected", isSelected);
        row.lastChild.contentEditable = isSelected ? "plaintext-only" : "inherit";
      }
      return row;
    });
    setChildren(this.#list, rows);

    const isLive = work?.tentative !== undefined;
    tell(this.#box.querySelector(".tentative"), isLive ? work.tentative || "Listening…" : "");
    if (isLive && wasAtEnd) this.#box.scrollTop = this.#box.scrollHeight;
  }

  #rowOf(segment) {
    if (!this.#rows.has(segment)) this.#rows.set(segment, rowFor(segment));
    return this.#rows.get(segment);
  }

  #onInput(field) {
    const { segments, selected } = this.#draft;
    const amend = Boolean(this.#typing);
    const original = this.#typing?.original ?? segments[selected];
    this.#rows.delete(original);
    const edited = withTurns(segments.with(selected, withText(original, field.textContent)));
    this.#typing = { row: field.parentElement, original, segment: edited[selected] };
    this.#draft.set(edited, { amend });
  }

  #onKey(event) {
    if (!event.target.isContentEditable || event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape" && this.#typing) {
      this.#typing = null;
      this.#draft.undo();
    }
    event.target.blur();
    document.getSelection().removeAllRanges();
  }

  #endTyping() {
    if (!this.#typing) return;
    const { segments, selected } = this.#draft;
    this.#typing = null;
    if (segments[selected].text) this.#draw();
    else this.#draft.set(segments.toSpliced(selected, 1), { selected: -1, amend: true });
  }

  #noteCaret() {
    const field = document.activeElement;
    const { focusNode, focusOffset } = document.getSelection();
    if (!field?.isContentEditable || !this.#list.contains(field) || !field.contains(focusNode)) return;
    const before = new Range();
    before.setStart(field, 0);
    before.setEnd(focusNode, focusOffset);
    this.caret = before.toString().replace(/\s+/g, " ").trimStart().length;
  }
}

/** The speaker, the time and the text, in that order. */
function rowFor(segment) {
  const time = clock(segment.start);
  const words = wordsOf(segment).flatMap(({ word, probability }, index) => {
    const doubt = { className: "doubtful", title: `${Math.round(100 * probability)}% sure` };
    const node = make("span", probability < DOUBTFUL ? doubt : {}, word.trimStart());
    return index > 0 && word.startsWith(" ") ? [" ", node] : [node];
  });
  return make(
    "div",
    { className: segment.new_speaker ? "segment turn" : "segment" },
    make("b", { dir: "auto" }, segment.speaker ?? ""),
    make("button", { type: "button", ariaLabel: `Play from ${time}` }, time),
    make("span", { dir: "auto", lang: segment.language ?? "" }, ...words),
  );
}
