/** @import { Player, Tab } from "./main.js" */
/** @import { SavedSegment as Line } from "./records.js" */
import { make, part, setChildren, tell } from "../kit/elements.js";
import { clock, isTimed, speakersOf, tidy } from "./text.js";

export const DOUBTFUL = 0.4; // a word's probability
export const COLOURS = 6; // of speakers, in speech.css

/**
 * The transcript as lines. A click selects one and plays it, and the selected line's text can be typed in.
 * @param {Tab} tab @param {Player} player
 */
export function showLines(tab, player) {
  const { element, library } = tab;
  const box = part(element, "#transcript");
  const list = part(box, ".lines");
  /** @type {WeakMap<Line, HTMLElement>} */
  const rows = new WeakMap(); // so that only changed lines are drawn again
  /** @type {Line[]} */
  let drawn = [];
  /** @type {(Element | undefined)[]} */
  let playing = [];
  let hasTyped = false; // since the line took the focus
  let beforeCursor = ""; // the selected line's text, up to where the cursor was last

  const fieldOf = (/** @type {number} */ index) => part(list.children[index], ".text");
  const focusedField = () => /** @type {HTMLElement | null} */ (list.querySelector(".text:focus"));

  /** @param {Line} line */
  function newRow(line) {
    const time = clock(line.start);
    const words = isTimed(line) ? line.words : line.text.split(/(?= )/).map((word) => ({ word, probability: 1 }));
    const spans = words.map(({ word, probability }, index) => {
      const doubt = probability < DOUBTFUL && {
        className: "doubtful",
        title: `${Math.round(100 * probability)}% sure`,
      };
      return [index > 0 && word.startsWith(" ") && " ", word && make("span", doubt || {}, word.trim())];
    });
    const lang = tab.editor.transcript.task === "translate" ? "en" : (line.language ?? "");
    const row = make("div.segment", {}, [
      make("b", { dir: "auto" }, line.speaker),
      make("button", { type: "button", ariaLabel: `Play from ${time}` }, time),
      make("span.text", { dir: "auto", lang }, spans),
    ]);
    row.onclick = ({ target }) => {
      const isSelectingText = !getSelection()?.isCollapsed && !(target instanceof HTMLButtonElement);
      if (focusedField() || isSelectingText) return;
      beforeCursor = "";
      tab.editor.select(line);
      player.play(line.start, line.end);
    };
    rows.set(line, row);
    return row;
  }

  function draw() {
    const { lines, selected } = tab.editor;
    const job = library.jobs.get(library.openId);
    const wasAtEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 40;
    const speakers = speakersOf(lines);
    const field = focusedField();
    const wanted = lines.map((line, index) => {
      const isSelected = line === selected && !job;
      const isBeingTyped = isSelected && field && tidy(field.textContent) === line.text;
      const row = (isBeingTyped && field.parentElement) || rows.get(line) || newRow(line);
      const before = lines[index - 1]?.speaker ?? null;
      row.classList.toggle("turn", line.speaker || before ? line.speaker !== before : line.new_speaker);
      row.dataset.colour = String(speakers.indexOf(line.speaker ?? "") % COLOURS);
      if (row.classList.contains("selected") !== isSelected) {
        row.classList.toggle("selected", isSelected);
        part(row, ".text").contentEditable = isSelected ? "plaintext-only" : "inherit";
      }
      return row;
    });
    drawn = lines;
    setChildren(list, wanted);
    const isLive = typeof job?.tentative === "string";
    tell(part(box, ".tentative"), isLive && (job.tentative || "Listening…"));
    if (isLive && wasAtEnd) box.scrollTop = box.scrollHeight;
  }

  /** Scroll the box, and never the page, until the line is in view. @param {number} index */
  function reveal(index) {
    const line = list.children[index].getBoundingClientRect();
    const view = box.getBoundingClientRect();
    if (line.top < view.top || line.bottom > view.bottom) box.scrollTop += line.top - view.top - view.height / 3;
  }

  /** Mark the line and the word that are spoken at this time. @param {number} time */
  function follow(time) {
    const spoken = drawn.filter(({ start, end }) => start <= time && time < end);
    const line = spoken.find((each) => each === tab.editor.selected) ?? spoken.at(-1);
    const index = line ? drawn.indexOf(line) : -1;
    const word = line && fieldOf(index).children[line.words.findLastIndex(({ start }) => start <= time)];
    if (line && list.children[index] !== playing[0] && !focusedField()) reveal(index);
    for (const node of playing) node?.classList.remove("playing");
    playing = [list.children[index], word];
    for (const node of playing) node?.classList.add("playing");
  }

  // A row with the focus is the browser's to change, so it is not used again.
  list.addEventListener("focusin", () => focusedField() && tab.editor.selected && rows.delete(tab.editor.selected));
  list.addEventListener("focusout", ({ target }) => {
    const onlyTheWindowLostIt = document.activeElement === target;
    if (onlyTheWindowLostIt || !hasTyped) return;
    hasTyped = false;
    tab.editor.retime();
  });
  list.oninput = ({ target }) => {
    const { editor } = tab;
    const text = tidy(/** @type {HTMLElement} */ (target).textContent);
    editor.replace((line) => (line === editor.selected ? [{ ...line, text }] : null), { amend: hasTyped });
    hasTyped = true;
  };
  list.onkeydown = (event) => {
    const field = focusedField();
    if (!field || event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    const isDropped = event.key === "Escape" && hasTyped;
    field.blur();
    getSelection()?.removeAllRanges();
    if (isDropped) tab.editor.step(tab.editor.undos, []);
  };
  document.addEventListener("selectionchange", () => {
    const [field, selection, before] = [focusedField(), getSelection(), new Range()];
    if (!selection?.focusNode || !field?.contains(selection.focusNode)) return;
    before.setStart(field, 0);
    before.setEnd(selection.focusNode, selection.focusOffset);
    beforeCursor = tidy(before.toString());
  });
  library.watch(draw);

  /** The cursor counts once, so that a second press of Split does not cut at a place that nobody chose. */
  function takeCursor() {
    const text = beforeCursor;
    beforeCursor = "";
    return text;
  }

  return { fieldOf, follow, reveal, takeCursor };
}
