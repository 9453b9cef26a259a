// One of the model's answers, with what it was given and how it ended.

import {
  button,
  copyButton,
  failure,
  folded,
  iconButton,
  make,
  notice,
  progressBar,
  Region,
  setText,
} from "../kit/elements.js";
import { thumbnail } from "./attachment-view.js";
import { bodyView } from "./markdown.js";
import { tokensView } from "./tokens.js";
import { branch } from "./tree.js";

/** @import { Versions } from "./log.js" */
/** @import { Context } from "./main.js" */
/** @import { SavedSources } from "./records.js" */
/** @import { Message } from "./tree.js" */

const ENDINGS = { stopped: "Stopped", unfinished: "Interrupted", finished: "", failed: "" };
const WAYS = { "": "Read the text of", low: "Took a quick look at", high: "Looked closely at" };

/** @param {Context} context */
export function answerView(context) {
  const { setup, session, library } = context;
  const reasoningText = make("div.typed", { dir: "auto" });
  const reasoningFold = make("details.reasoning", {}, make("summary", {}, "Reasoning"), reasoningText);
  const body = bodyView(setup);
  const [status, inputs, tokenColours] = [new Region(), new Region(), new Region()];
  const figures = new Region("p.facts");
  const buttons = new Region("div.actions");
  const parts = [body, status, inputs, tokenColours, figures, buttons].map((part) => part.element);
  const element = make("article.message.bot", { ariaLabel: "Answer" }, reasoningFold, parts);

  /** @param {Message} answer @param {Versions} versions */
  function draw(answer, versions) {
    const { content, reasoning = "", state = "finished", sources, given = [], tokens = [], facts = [] } = answer;
    const isWriting = session.writing === answer.id && state === "unfinished";
    element.ariaBusy = `${isWriting}`;
    reasoningFold.hidden = !reasoning;
    setText(reasoningText, reasoning);
    body.draw(content, context.model.completes ? undefined : answer.html);

    const stage = reasoning ? { stage: "Reasoning" } : (answer.progress ?? { stage: "Thinking" });
    const progress = isWriting && !content && stage;
    status.show([progress, answer.notice, answer.error], () => [
      progress && progressBar(progress),
      notice(answer.notice),
      failure(answer.error),
    ]);
    inputs.show([given, Boolean(sources)], () => [
      given.length && make("p.given", {}, WAYS[answer.looked ?? ""], given.map(library.attachment).map(thumbnail)),
      sources?.passages.length && sourcesView(sources),
    ]);
    tokenColours.show(tokens.length, () => tokens.length && tokensView(tokens));
    const shown = [answer.model, ...facts, !isWriting && ENDINGS[state]];
    figures.show(shown, () => shown.map((figure) => figure && make("span", {}, figure)));
    const isLast = session.conversation.leaf === answer.id;
    buttons.show([versions.position, session.writing, isLast, context.model.can_look, state], () => [
      versions.draw(),
      !isWriting && answerButtons(context, answer, isLast),
    ]);
  }
  return { element, draw };
}

/** @param {Context} context @param {Message} answer @param {boolean} isLast */
function answerButtons({ session, model, actions }, { id, parent, content, closer, state, given, looked }, isLast) {
  const options = { disabled: Boolean(session.writing) };
  const isWhole = state === "finished";
  const retry = () => parent && actions.retry(parent, closer);
  const question = isLast && branch(session.conversation, id).findLast(({ role }) => role === "user");
  const couldLookCloser = isLast && model.can_look && given?.length && !(looked === "high" && isWhole);
  return [
    content && copyButton("Copy", () => content),
    parent && (isWhole ? iconButton("retry", "Retry", retry, options) : button("Retry", retry, options)),
    question && iconButton("undo", "Undo", ({ detail: clicks }) => clicks < 2 && actions.undo(question), options),
    parent && couldLookCloser && button("Look closer", () => actions.retry(parent, true), options),
  ];
}

/** @param {SavedSources} sources */
function sourcesView({ passages, whole }) {
  const names = [...new Set(passages.map((passage) => passage.document))];
  const labels = [...new Set(passages.map((passage) => passage.label))].filter(Boolean);
  const count = passages.length === 1 ? "1 passage" : `${passages.length} passages`;
  const places = labels.length && names.length === 1 ? `: ${labels.join(", ")}` : "";
  const summary = whole ? `Given all of ${names.join(", ")}` : `Given ${count} of ${names.join(", ")}${places}`;
  const quotes = () =>
    passages.map(({ document, label, text }) => {
      const cite = make("cite", {}, label ? `${document}, ${label}` : document);
      return make("blockquote", {}, cite, make("div.typed", {}, text));
    });
  return folded("details.sources", summary, () => make("div", { tabIndex: 0 }, quotes()));
}
