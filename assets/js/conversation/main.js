// The Chat or the Vision tab: its parts, and how they are joined.
//
// Changes go one way. A view calls an action, the action changes what is stored, and the views draw that.

import { acceptDrops, button, make } from "../kit/elements.js";
import { makeActions } from "./actions.js";
import { rivalPicker } from "./comparison.js";
import { composerView } from "./composer.js";
import { Draft } from "./draft.js";
import { resultsPanel } from "./feedback.js";
import { Library, textAttachment } from "./library.js";
import { logView } from "./log.js";
import { modelPanel } from "./model-panel.js";
import { exportOpen, moveVersion1Chats, savedPanel } from "./saved.js";
import { asSent, Session } from "./session.js";
import { settingsPanel } from "./settings.js";

/**
 * @import { Block, Client } from "../kit/client.js"
 * @import { Adaptation, Attachment, ModelView, Setup } from "./records.js"
 * @typedef {{ setup: Setup, client: Client, library: Library, session: Session, draft: Draft, model: ModelView }} State
 * @typedef {State & { actions: ReturnType<typeof makeActions> }} Context
 */

/** @param {Block<Setup>} block */
export async function start({ element, setup, client }) {
  const library = new Library(setup.tab);
  const session = new Session(setup.tab, library, client, setup.voting.compare);
  const draft = new Draft(setup.tab, library, (attachment, signal) => {
    const turns = [{ role: "user", content: "", attachments: [asSent(attachment, true)] }];
    return client.stream("prepare", { question: { turns, settings: session.conversation.settings } }, { signal });
  });
  const state = { setup, client, library, session, draft, model: setup.model };
  const errors = make("div.errors");
  const actions = makeActions(state, errors, focus);
  const context = Object.assign(state, { actions });

  const log = logView(context);
  const composer = composerView(context);
  const saved = savedPanel(context);
  const settings = settingsPanel(context);
  const model = modelPanel(context, draw);
  const rival = rivalPicker(context);
  const exportButton = button("Export", () => exportOpen(context), { title: "Download this conversation" });
  const newButton = button("New", actions.startNew, { title: "New conversation" });
  const bar = make(
    "div.actions.bar",
    {},
    make("div.models", {}, model.picker, rival.elements),
    exportButton,
    newButton,
  );
  const talk = make("section.talk", {}, bar, model.notices, log.element, errors, composer.element, model.caution);
  const root = make(
    "div.conversation",
    {},
    talk,
    make("aside", {}, saved.element, settings.elements, model.panels, resultsPanel(context)),
  );
  acceptDrops(root, actions.attach);

  function draw() {
    for (const view of [log, composer, saved, settings, model, rival]) view.draw();
    exportButton.disabled = !session.conversation.messages.length;
  }

  function focus() {
    talk.scrollIntoView({ block: "nearest" });
    composer.focus();
  }

  async function resume() {
    await library.load();
    await session.resume();
    const unread = await draft.resume();
    session.onchange = draw;
    draft.onchange = draw;
    element.append(root);
    draw();
    for (const name of unread) actions.report(`${name} had not been read when the page reloaded. Attach it again.`);
  }

  const resumed = resume();
  if (setup.tab === "chat") listenToOtherTabs(context, element, resumed);
  await resumed;
  await library.sweep(draft.ids);
  if (setup.tab === "chat") moveVersion1Chats(context).catch(console.warn); // which throws where storage is blocked
}

/** @param {Context} context @param {HTMLElement} element @param {Promise<void>} resumed */
function listenToOtherTabs({ session, draft, actions }, element, resumed) {
  /** @template T @param {(detail: T) => unknown} handle @returns {EventListener} */
  const inFront = (handle) =>
    actions.action(async (event) => {
      await resumed;
      const panel = element.closest("[role=tabpanel]");
      const tab = document.querySelector(`[role=tab][aria-controls="${panel?.id}"]`);
      if (tab instanceof HTMLElement) tab.click();
      await handle(/** @type {CustomEvent<T>} */ (event).detail);
    });

  /** A new conversation under the edits that were tried in the lab. */
  async function steer(/** @type {Adaptation & { model: string }} */ { model, ...adaptation }) {
    await actions.startNew();
    await session.change(({ settings }) => Object.assign(settings, { model, rival: "", adaptation }));
  }

  /** "Ask about this": a new conversation with these pages attached, under whatever was typed. */
  async function askAbout(
    /** @type {Pick<Attachment, "name" | "pages" | "recording" | "cues">} */ { name, pages, ...heard },
  ) {
    if (session.conversation.messages.length) await actions.startNew();
    for (const earlier of draft.files.filter((file) => file.name === name)) draft.remove(earlier);
    await draft.attach(name, () => [{ ...textAttachment(name, pages), ...heard }]);
  }

  document.addEventListener("quartet:steer", inFront(steer));
  window.addEventListener("quartet:ask", inFront(askAbout));
}
