/** @import { Lines, Player, Tab } from "./main.js" */
/** @import { SavedSegment as Line } from "./records.js" */
import { make, part, setChildren, showValue } from "../kit/elements.js";
import { COLOURS } from "./lines.js";
import { clock, speakersOf, tidy } from "./text.js";

/** The controls that edit lines and names. @param {Tab} tab @param {Lines} lines @param {Player} player */
export function showTools(tab, lines, player) {
  const { element, library, setup } = tab;
  const lineTools = part(element, ".line-tools", HTMLFieldSetElement);
  const [start, end, speaker] = lineTools.querySelectorAll("input");
  const control = (/** @type {string} */ name) => part(element, name, HTMLButtonElement);
  const names = part(element, ".speakers span");

  /** @param {string} name @param {(editor: Tab["editor"]) => unknown} run */
  function onClick(name, run) {
    control(name).onclick = () => tab.editor.attempt(run);
  }

  /** @param {(line: Line) => boolean} isChosen @param {string} name */
  function setSpeaker(isChosen, name) {
    const { editor } = tab;
    editor.replace((line) => (isChosen(line) ? [{ ...line, speaker: tidy(name) || null, new_speaker: false }] : null));
    const notices = editor.transcript.notices.filter(({ text }) => !text.startsWith(setup.noSpeakers));
    editor.change({ notices }, { amend: true });
  }

  start.onchange = () => tab.editor.edit({ kind: "start", value: start.value });
  end.onchange = () => tab.editor.edit({ kind: "end", value: end.value });
  speaker.onchange = () => setSpeaker((line) => line === tab.editor.selected, speaker.value);
  onClick(".split", (editor) => editor.edit({ kind: "split", value: lines.takeCursor() }));
  onClick(".merge", (editor) => {
    const [own, next] = editor.lines.slice(editor.lines.indexOf(/** @type {Line} */ (editor.selected)));
    const question = `The next line is ${next?.speaker}'s. Give its words to ${own.speaker ?? "nobody"}?`;
    const isWanted = !next?.speaker || next.speaker === own.speaker || confirm(question);
    return isWanted && editor.edit({ kind: "merge", value: "" });
  });
  onClick(".delete", (editor) => editor.replace((line) => (line === editor.selected ? [] : null)));
  onClick(".add", (editor) => {
    const { end: time = player.time(), speaker = null, language = null } = editor.selected ?? {};
    const line = { ...setup.blankLine, start: time, end: time, speaker, language };
    const index = editor.lines.filter((other) => other.start < time || other === editor.selected).length;
    editor.change({ segments: editor.lines.toSpliced(index, 0, line) }, { selected: line });
    lines.fieldOf(index).focus();
  });
  onClick(".undo", (editor) => editor.step(editor.undos, editor.redos));
  onClick(".redo", (editor) => editor.step(editor.redos, editor.undos));

  /** The fields stay in place, so that Tab leads from one to the next. @param {string} name @param {number} index */
  function nameField(name, index) {
    const field = names.querySelectorAll("input")[index] ?? make("input", { dir: "auto" });
    field.dataset.colour = String(index % COLOURS);
    field.ariaLabel = `Rename speaker ${name}`;
    field.onchange = () => setSpeaker((line) => line.speaker === name, field.value);
    showValue(field, name);
    return field;
  }

  library.watch(() => {
    const { lines, selected, undos, redos } = tab.editor;
    lineTools.disabled = !selected;
    control(".merge").disabled = selected === lines.at(-1);
    control(".undo").disabled = !undos.length;
    control(".redo").disabled = !redos.length;
    showValue(start, selected ? clock(selected.start, 2) : "");
    showValue(end, selected ? clock(selected.end, 2) : "");
    showValue(speaker, selected?.speaker ?? "");
    const speakers = speakersOf(lines);
    const suggested = speakers.length ? speakers : ["A", "B"];
    speaker.onfocus = () => speaker.list?.replaceChildren(...suggested.map((value) => make("option", { value })));
    part(element, ".speakers").hidden = !speakers.length;
    setChildren(names, speakers.map(nameField));
  });
}
