// What the buttons do. Each action reports its own failure, so a view only has to call it.

import { SignedOut } from "../kit/client.js";
import { failure, messageOf } from "../kit/elements.js";
import { searchable } from "../kit/saved-list.js";
import { isPhotograph } from "./attachment-view.js";
import { append, branch, searchHit, showBranch } from "./tree.js";

/** @import { State } from "./main.js" */
/** @import { Asking, Message } from "./tree.js" */

const SUMMARISE = "Summarise this document.";
const DESCRIBE = "Describe this picture.";
const PDF_HEADER_BYTES = 1024; // within which a PDF says that it is one

/** @param {State} state @param {HTMLElement} errors @param {() => void} focus brings the message box into view */
export function makeActions(state, errors, focus) {
  const { setup, client, library, session, draft } = state;
  let isWaitingForFiles = false;

  /** @param {unknown} error */
  function report(error) {
    errors.append(failure(messageOf(error)));
    errors.scrollIntoView({ block: "nearest" });
    // The draft and the conversation are saved, and the page that loads is the login form.
    if (error instanceof SignedOut || (error instanceof Error && error.cause instanceof SignedOut)) location.reload();
  }

  /** An action replaces the errors of earlier ones. @template {unknown[]} T @param {(...values: T) => unknown} run */
  function action(run) {
    return (/** @type {T} */ ...values) => {
      errors.replaceChildren();
      return (async () => run(...values))().catch(report);
    };
  }

  /** Send the draft's files with `fixedText`, or else with the draft's own text. @param {string} [fixedText] */
  async function send(fixedText) {
    if (session.writing || isWaitingForFiles) return;
    const { id } = session.conversation;
    isWaitingForFiles = true;
    const areRead = await draft.whenRead();
    isWaitingForFiles = false;
    if (!areRead || session.writing || id !== session.conversation.id) return;

    const typed = fixedText ? "" : draft.text;
    const content = fixedText ?? (typed.trim() ? typed : unspokenQuestion());
    if (content === undefined) return;
    const { ids, attachments } = draft;
    draft.clear({ keepText: Boolean(fixedText) });
    focus();
    // A duplicate of this browser tab has the same draft, and may have deleted them since they were read.
    for (const attachment of attachments) library.addAttachment(attachment);
    const question = { content, attachments: ids, file_name: attachments[0]?.name };
    const asking = content === SUMMARISE ? { choice: { summary: true } } : {};
    const { answer, error } = await session.answer((conversation) => append(conversation, question), asking);
    if (!error || answer?.content || answer?.reasoning) return;
    // It failed before the first word. It returns to the draft first, so that a reload finds it in one place or both.
    await draft.putBack(typed, attachments);
    if (answer) await session.retract(id, answer.id);
    await library.discardAttachments(ids);
    throw error;
  }

  /** What an empty box asks for, if anything. */
  function unspokenQuestion() {
    if (state.model.completes) return session.conversation.leaf ? "" : undefined;
    if (!draft.files.length) return undefined;
    return draft.attachments.some(isPhotograph) || !state.model.can_read ? DESCRIBE : SUMMARISE;
  }

  /** @param {number} index */
  async function askExample(index) {
    if (session.writing || isWaitingForFiles) return;
    const { text, file_name: name } = setup.examples[index];
    const reading = name && draft.attach(name, (signal) => client.stream("read_example", { index }, { signal }));
    await Promise.all([reading, send(text)]);
  }

  /** @param {File} file */
  function attach(file) {
    return draft.attach(file.name, async function* (signal) {
      const path = await client.upload(file, { signal });
      // A copy of a PDF is kept, to show its pages. The file itself may be moved or changed.
      const isPdf = (await file.slice(0, PDF_HEADER_BYTES).text()).includes("%PDF-");
      for await (const frame of client.stream("read", { name: file.name, file: path }, { signal })) {
        yield isPdf && frame.pages ? { ...frame, pdf: new Blob([await file.arrayBuffer()]) } : frame;
      }
    });
  }

  /** @param {Message} question @param {string} content */
  async function edit({ parent, attachments, file_name }, content) {
    const question = { parent, attachments, file_name, content };
    const { answer, error } = await session.answer((conversation) => append(conversation, question));
    if (answer || !error) return;
    await draft.putBack(content, []); // it never reached the conversation
    throw error;
  }

  /** Answer a question once more. @param {string} leaf the question's id @param {Asking} [asking] */
  function retry(leaf, asking) {
    return session.answer((conversation) => Object.assign(conversation, { leaf }), asking);
  }

  /** Step back to before a question, which returns to the draft. @param {Message} question */
  async function undo({ parent, content, attachments }) {
    await draft.putBack(content, attachments.map(library.attachment));
    await session.change((conversation) => Object.assign(conversation, { leaf: parent }));
    focus();
  }

  function startNew() {
    draft.stopPreparing();
    session.startNew();
    focus();
  }

  /** @param {string} id @param {string[]} words of a search, whose best hit is brought into view */
  async function open(id, words = []) {
    await session.open(id);
    focus();
    const hit = searchHit(session.conversation, words, searchable);
    if (!hit) return;
    if (!branch(session.conversation).includes(hit)) await session.change((each) => showBranch(each, hit.id));
    errors.parentElement?.querySelector(`[data-id="${CSS.escape(hit.id)}"]`)?.scrollIntoView({ block: "nearest" });
  }

  return {
    report,
    action,
    send: action(() => send()),
    summarise: action(() => send(SUMMARISE)),
    askExample: action(askExample),
    attach: action((/** @type {File[]} */ files) => files.map((file) => attach(file).catch(report))),
    stop: action(() => session.stop()),
    retry: action(retry),
    edit: action(edit),
    undo: action(undo),
    showBranch: action((/** @type {string} */ id) => session.change((conversation) => showBranch(conversation, id))),
    startNew: action(startNew),
    open: action(open),
  };
}
