// The Chat or the Vision tab: its parts, and how they are joined. Gradio runs this with `element` and `props` in scope.
//
// Changes go one way. A view calls an action, the action changes what is stored, and the views draw that.

import { makeActions } from "./actions.js";
import { Composer } from "./composer.js";
import { Draft } from "./draft.js";
import { button, failure, make } from "./elements.js";
import { Library } from "./library.js";
import { Log } from "./log.js";
import { ModelPanel } from "./model-panel.js";
import { Models } from "./models.js";
import { SavedList } from "./saved-list.js";
import { Server } from "./server.js";
import { Session } from "./session.js";
import { SettingsPanel } from "./settings.js";
import { asSent, detailOf, needsLooking } from "./subject.js";
import { moveVersion1Chats } from "./transfer.js";

const setup = JSON.parse(props.setup);
const { tab } = setup;

const server = new Server(setup.endpoint);
const library = new Library(tab);
const models = new Models({ tab, server, known: setup.known });
const session = new Session({ tab, library, server, models });
const draft = new Draft({ tab, library, server, prepare: toPrepare });
const context = { setup, server, library, models, session, draft };

const errors = make("div.errors");
const actions = makeActions(context, {
  showError(text) {
    errors.append(failure(text));
    errors.scrollIntoView({ block: "nearest" });
  },
  clearErrors: () => errors.replaceChildren(),
  reveal: () => main.scrollIntoView({ block: "nearest" }),
});
context.actions = actions;

const log = new Log(context);
const composer = new Composer(context);
const savedList = new SavedList(context);
const settings = new SettingsPanel(context);
const modelPanel = new ModelPanel(context);

const bar = make(
  "div.actions.bar",
  {},
  modelPanel.picker,
  button("New", actions.startNew, { title: "New conversation" }),
);
const main = make("section.talk", {}, bar, modelPanel.notices, log.element, errors, composer.element);
main.append(modelPanel.caution.element);
const side = make("aside", {}, savedList.element, settings.elements, modelPanel.about, modelPanel.loader);
const root = make("div.conversation", {}, main, side);

function toPrepare(attachment) {
  if (!needsLooking([attachment], models)) return !attachment.picture && asSent(attachment);
  return models.vision && asSent(attachment, detailOf(attachment, session.conversation.settings));
}

function draw() {
  models.choose(session.conversation.settings.model);
  for (const view of [log, composer, savedList, settings, modelPanel]) view.draw();
}

function acceptDrops() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  root.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    root.classList.add("dropping");
  };
  root.ondragleave = () => root.classList.remove("dropping");
  root.ondrop = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    root.classList.remove("dropping");
    actions.attach([...event.dataTransfer.files]);
  };
}

function comeToFront() {
  const panel = element.closest("[role=tabpanel]");
  document.querySelector(`[role=tab][aria-controls="${panel?.id}"]`)?.click();
  setTimeout(() => composer.focus());
}

/** A new conversation under the steering and adapters that were tried in the lab. */
function steer({ model, label, steering, lora }) {
  comeToFront();
  actions.startNew();
  session.configure((chosen) => Object.assign(chosen, { model, adaptation: { label, steering, lora } }));
}

/** A transcript's lines, labelled as "1:02:03", in pages of a minute. One line is too little to answer from. */
function byMinute(lines) {
  const minutes = Map.groupBy(lines, ({ label }) => label.replace(/:\d\d$/, ""));
  return [...minutes.values()].map((group) => ({
    label: group[0].label,
    text: group.map(({ text }) => text).join("\n"),
  }));
}

/** Another tab's "Ask about this": a new conversation with its pages attached, under whatever was typed. */
function askAbout({ name, pages }) {
  comeToFront();
  if (session.conversation.messages.length) actions.startNew();
  for (const earlier of draft.files.filter((file) => file.name === name)) draft.remove(earlier);
  actions.attempt(() => draft.attachPages(name, byMinute(pages)));
}

async function start() {
  await library.load();
  await session.resume();
  await draft.resume();
  element.append(root);
  draw();
  session.addEventListener("change", draw);
  models.addEventListener("change", draw);
  library.addEventListener("change", () => savedList.draw());
  draft.addEventListener("change", () => [composer, settings].forEach((view) => view.draw()));
  acceptDrops();
}

const started = start();
started.then(() => library.sweep(draft.ids));
if (tab === "chat") {
  started.then(() => moveVersion1Chats(library, server));
  window.addEventListener("quartet:ask", ({ detail }) => started.then(() => askAbout(detail)));
  document.addEventListener("quartet:steer", ({ detail }) => started.then(() => steer(detail)));
}
