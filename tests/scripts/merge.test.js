import assert from "node:assert/strict";
import test from "node:test";
import fc from "fast-check";
import { mergeConversation } from "../../assets/js/kit/merge.js";

const message = (id, parent, content, state = "finished") => ({ id, parent, content, state, attachments: [] });
const conversation = (messages, updated = 0) => ({ title: "", updated, messages, leaf: messages.at(-1).id });

/** `messages`, and one more under each of `parents`, which are places in the list. */
function grown(messages, parents, prefix) {
  const all = [...messages];
  for (const place of parents) all.push(message(prefix + all.length, all[place % all.length].id, `${prefix} ${place}`));
  return all;
}

test("a conversation that went on in two browsers keeps every message once, parents first", () => {
  const places = fc.array(fc.nat(), { maxLength: 8 });
  const keepsAll = (shared, here, there, updated) => {
    const common = grown([message("first", null, "Hello")], shared, "shared");
    const saved = conversation(grown(common, here, "here"), 5);
    const incoming = conversation(grown(common, there, "there"), updated);
    const merged = mergeConversation(saved, incoming);
    assert.deepEqual(merged.messages, [...saved.messages, ...incoming.messages.slice(common.length)]);
    assert(merged.messages.some(({ id }) => id === merged.leaf));
    assert.equal(mergeConversation(merged, incoming), merged);
    assert.equal(mergeConversation(merged, saved), merged);
  };
  fc.assert(fc.property(places, places, places, fc.nat(10), keepsAll), { seed: 1 });
});

test("an answer that was exported while it was being written yields to its end", () => {
  const early = conversation([message("a", null, "It is", "unfinished")]);
  const late = conversation([message("a", null, "It is Paris.")]);
  assert.deepEqual(mergeConversation(early, late).messages, late.messages);
  assert.equal(mergeConversation(late, early), late);
});

test("other words under a saved id are refused", () => {
  const [saved, other] = ["Paris", "Rome"].map((words) => conversation([message("a", null, words)]));
  assert.throws(() => mergeConversation(saved, other), /other words/);
});
