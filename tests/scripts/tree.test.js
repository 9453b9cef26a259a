import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import {
  append,
  blankConversation,
  branch,
  find,
  retract,
  searchHit,
  showBranch,
  titleOf,
} from "../../assets/js/conversation/tree.js";

const onView = (conversation) => branch(conversation).map((message) => message.content);

/** Two wordings of a first question, each answered. The second is on view. */
function edited() {
  const conversation = blankConversation();
  append(conversation, { id: "q1", content: "France?" });
  append(conversation, { id: "a1", role: "assistant", content: "Paris" });
  append(conversation, { id: "q2", parent: null, content: "Japan?" });
  append(conversation, { id: "a2", role: "assistant", content: "Tokyo" });
  return conversation;
}

test("an earlier version comes back with what followed it", () => {
  const conversation = edited();
  assert.deepEqual(onView(conversation), ["Japan?", "Tokyo"]);
  showBranch(conversation, "q1");
  assert.deepEqual(onView(conversation), ["France?", "Paris"]);
});

test("the name follows the first question until the visitor gives one", () => {
  const conversation = edited();
  assert.equal(titleOf(conversation), "Japan?");
  conversation.leaf = null;
  assert.equal(titleOf(conversation), "Japan?");
  append(conversation, { content: "🙂".repeat(100), file_name: "a.pdf" });
  assert.equal(titleOf(conversation), `a.pdf: ${"🙂".repeat(73)}`);
  assert.equal(titleOf({ ...conversation, title: "Capitals" }), "Capitals");
});

test("a search prefers the branch on view, and finds what is in another", () => {
  const hit = (words) => searchHit(edited(), words.split(" "), (text) => text.toLowerCase())?.id;
  assert.deepEqual(["?", "paris", "japan paris", "lima"].map(hit), ["q2", "a1", "a1", undefined]);
});

test("a question is taken back only while nothing else depends on it", () => {
  const conversation = edited();
  append(conversation, { id: "retry", parent: "q1", role: "assistant" });
  retract(conversation, "retry");
  assert.equal(conversation.messages.length, 5);
  retract(conversation, "a2");
  assert.deepEqual(
    conversation.messages.map(({ id }) => id),
    ["q1", "a1", "retry"],
  );
});

// What the page's buttons do to the tree. Each is given any message, and two new texts.
const STEPS = {
  ask(conversation, _message, question, answer) {
    append(conversation, { content: question });
    append(conversation, { role: "assistant", content: answer });
    return [question, answer];
  },
  edit(conversation, message, question, answer) {
    append(conversation, { parent: message.parent, content: question });
    append(conversation, { role: "assistant", content: answer });
    return [question, answer];
  },
  retry(conversation, message, answer) {
    append(conversation, { parent: message.id, role: "assistant", content: answer });
    return [answer];
  },
  fail(conversation, message, question) {
    append(conversation, { content: question });
    append(conversation, { id: question, role: "assistant" });
    showBranch(conversation, message.id); // as a second page may, meanwhile
    retract(conversation, question);
    return [];
  },
  undo(conversation, message) {
    conversation.leaf = message.parent;
    return [];
  },
  show(conversation, message) {
    showBranch(conversation, message.id);
    return [];
  },
};

test("after any edits every text is still there, and can be brought into view", () => {
  const steps = fc.array(fc.tuple(fc.constantFrom(...Object.keys(STEPS)), fc.nat()), { maxLength: 40, size: "max" });
  const property = fc.property(steps, (chosen) => {
    const conversation = edited();
    const texts = conversation.messages.map((message) => message.content);
    for (const [number, [name, place]] of chosen.entries()) {
      const message = conversation.messages[place % conversation.messages.length];
      texts.push(...STEPS[name](conversation, message, `first ${number}`, `second ${number}`));
      assert.ok(conversation.leaf === null || find(conversation, conversation.leaf));
    }
    assert.deepEqual(
      conversation.messages.map((message) => message.content),
      texts,
    );
    for (const message of conversation.messages) {
      showBranch(conversation, message.id);
      assert.ok(branch(conversation).includes(message));
      assert.equal(branch(conversation)[0].parent, null);
    }
  });
  fc.assert(property, { seed: 1 });
});

test("a pair comes back on the side that was picked, and is taken back whole", () => {
  const conversation = blankConversation(["base", "tuned"]);
  append(conversation, { id: "q", content: "France?" });
  for (const id of ["a", "b"]) append(conversation, { id, parent: "q", role: "assistant", pair: "a" });
  for (const [pick, leaf] of Object.entries({ "": "a", b: "b", tie: "a" })) {
    for (const message of conversation.messages) message.pick = pick;
    showBranch(conversation, "q");
    assert.equal(conversation.leaf, leaf);
  }
  retract(conversation, "b");
  assert.deepEqual(conversation.messages, []);
});
