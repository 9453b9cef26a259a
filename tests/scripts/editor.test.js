// The editor's steps, and its waiting for the server. The times that the server decides are tested in Python.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { Editor } from "../../assets/js/speech/editor.js";

const timed = (start, text) => ({ start, end: start + 1, text, words: [{ word: text }] });
const textsOf = (editor) => editor.lines.map(({ text }) => text);
const type = (editor, text) => editor.replace((line) => (line === editor.selected ? [{ ...line, text }] : null));

/** An editor whose server answers only when `answer` is called, and changes no text. */
function opened() {
  const record = { id: "a", transcript: { segments: [timed(0, "one"), timed(2, "two"), timed(4, "three")] } };
  const library = {
    redraw() {},
    transcripts: { get: () => record, change: (_, fields) => Object.assign(record, fields) },
  };
  const waiting = [];
  const call = (action, { lines, index, change }) => {
    const startOf = (line, at) => (action === "edit" && at === index ? Number(change.value) : line.start);
    const replacements = lines.map((line, at) => [timed(startOf(line, at), line.text)]);
    return new Promise((resolve) => waiting.push(() => resolve(replacements)));
  };
  const answer = async () => {
    await new Promise(setImmediate);
    waiting.shift()?.();
    await new Promise(setImmediate);
  };
  return { editor: new Editor({ call }, library, record), record, answer };
}

test("an edit goes to the line that was selected when it was made", async () => {
  const { editor, answer } = opened();
  editor.select(editor.lines[0]);
  editor.edit({ kind: "start", value: "3" });
  editor.edit({ kind: "start", value: "9" });
  editor.select(editor.lines[1]);
  await answer();
  await answer();
  assert.deepEqual(textsOf(editor), ["two", "three", "one"]);
  assert.equal(editor.selected.text, "two");
});

test("a late answer does not overwrite another tab's change", async () => {
  const { editor, record, answer } = opened();
  editor.select(editor.lines[0]);
  editor.edit({ kind: "start", value: "3" });
  const theirs = (record.transcript = { segments: [] });
  await answer();
  assert.equal(record.transcript, theirs);
  assert.match(editor.fault, /another tab/);
});

test("however late the server answers, no typed text is lost, and Undo leads back to the start", async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom("type", "move", "retime", "answer"), fc.nat(2), fc.nat(9)));
  const property = fc.asyncProperty(steps, async (steps) => {
    const { editor, answer } = opened();
    const wanted = new Set(textsOf(editor));
    for (const [number, [kind, index, time]] of steps.entries()) {
      editor.select(editor.lines[index]);
      if (kind === "type") {
        wanted.delete(editor.selected.text);
        wanted.add(`typed ${number}`);
        type(editor, `typed ${number}`);
      } else if (kind === "move") editor.edit({ kind: "start", value: String(time) });
      else if (kind === "retime") editor.retime();
      else await answer();
    }
    for (const _ of [...steps, ...steps]) await answer();
    assert.deepEqual(new Set(textsOf(editor)), wanted);
    while (editor.undos.length) editor.step(editor.undos, editor.redos);
    assert.deepEqual(textsOf(editor), ["one", "two", "three"]);
  });
  await fc.assert(property, { seed: 1 });
});
