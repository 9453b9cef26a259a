// What the buttons do. Each action reports its own failure, so a view only has to call it.

import { SignedOut } from "./server.js";
import { Unanswered } from "./session.js";
import { isPhotograph } from "./subject.js";
import { exportConversation, importConversation } from "./transfer.js";

const SUMMARISE = "Summarise this document.";
const DESCRIBE = "Describe this picture.";

/** `page` has `showError(text)`, `clearErrors()` and `reveal()`, which scrolls the conversation into view. */
export function makeActions({ setup, server, library, models, session, draft }, page) {
  let isWaitingForFiles = false;

  async function attempt(action) {
    try {
      await action();
    } catch (error) {
      page.showError(error.message);
      // The draft and the conversation are saved, and the page that loads is the login form.
      if (error instanceof SignedOut || error.cause instanceof SignedOut) location.reload();
    }
  }

  /** An action that starts afresh, so that the errors of earlier ones go. */
  function fresh(action) {
    return (...values) => {
      page.clearErrors();
      return attempt(() => action(...values));
    };
  }

  /** Send the draft's files with `fixedText`, or else with the draft's own text. */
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
    const hasSubject = draft.files.length || session.messages().some((message) => message.attachments.length);
    if (setup.tab === "vision" && !hasSubject) throw new Error("Attach a picture first.");
    const ids = draft.takeFiles();
    if (!fixedText) draft.write("");
    page.reveal();
    try {
      await session.ask(content, ids);
    } catch (error) {
      if (error instanceof Unanswered) await draft.putBack(typed, ids);
      models.watch();
      throw error;
    }
  }

  /** What an empty box asks for, if anything. */
  function unspokenQuestion() {
    if (models.completes) return session.conversation.leaf ? "" : undefined;
    if (!draft.files.length) return undefined;
    return draft.attachments.some(isPhotograph) || !models.canRead ? DESCRIBE : SUMMARISE;
  }

  async function askExample(index) {
    const { text, file } = setup.examples[index];
    if (isWaitingForFiles) return;
    await Promise.all([file && draft.attach(file, { example: index }), send(text)]);
  }

  function attach(files) {
    if (models.completes) throw new Error("A base model only continues text. Choose a chat model to ask about files.");
    for (const file of files) {
      if (file.size > setup.upload_mb * 1e6) {
        page.showError(`${file.name} is too large; the limit (upload_mb) is ${setup.upload_mb} MB.`);
      } else {
        attempt(() => draft.attach(file.name, { file }));
      }
    }
  }

  /** Returns false, and leaves the edit with the visitor, while an answer is being written. */
  function edit(question, content) {
    if (session.writing) return false;
    fresh(() => session.edit(question, content))();
    return true;
  }

  async function undo() {
    const { content, attachments } = await session.undo();
    await draft.putBack(content, attachments);
  }

  function startNew() {
    draft.stopPreparing();
    session.startNew();
  }

  async function open(id) {
    await session.open(id);
    page.reveal();
  }

  function remove(id) {
    if (id === session.conversation.id) startNew();
    return library.remove(library.conversations.get(id), draft.ids);
  }

  return {
    attempt,
    edit,
    send: fresh(() => send()),
    summarise: fresh(() => send(SUMMARISE)),
    askExample: fresh(askExample),
    attach: fresh(attach),
    stop: () => session.stop(),
    retry: fresh((questionId, options) => session.retry(questionId, options)),
    undo: fresh(undo),
    showBranch: fresh((id) => session.showBranch(id)),
    startNew: fresh(startNew),
    open: fresh(open),
    remove: fresh(remove),
    rename: fresh((id, title) => library.change(id, (conversation) => (conversation.title = title))),
    importFile: fresh(async (file) => open(await importConversation(library, server, file))),
    exportOpen: fresh(() => exportConversation(library, session.conversation)),
  };
}
