// One of the model's answers, with what it was given and how it ended.

import {
  button,
  copyButton,
  failure,
  iconButton,
  make,
  notice,
  progressBar,
  Region,
  setText,
} from "../kit/elements.js";
import { evidenceView } from "./evidence-view.js";
import { ratingView } from "./feedback.js";
import { bodyView } from "./markdown.js";
import { readAloudButton } from "./read-aloud.js";
import { tokensView } from "./tokens.js";
import { branch } from "./tree.js";

/** @import { Versions } from "./log.js" */
/** @import { Context } from "./main.js" */
/** @import { Message } from "./tree.js" */

const ENDINGS = { stopped: "Stopped", unfinished: "Interrupted", finished: "", failed: "" };

/** @param {Context} context */
export function answerView(context) {
  const { setup, session } = context;
  const reasoningText = make("div.typed", { dir: "auto" });
  const reasoningFold = make("details.reasoning", {}, make("summary", {}, "Reasoning"), reasoningText);
  const body = bodyView(setup);
  const evidence = evidenceView(context, body.element);
  const [status, tokenColours] = [new Region(), new Region()];
  const figures = new Region("p.facts");
  const buttons = new Region("div.actions");
  const rating = ratingView(context);
  const readAloud = readAloudButton(context);
  const bar = { element: make("div.actions", {}, buttons.element, readAloud.element, rating.buttons) };
  const parts = [evidence.quote, body, status, evidence.account, tokenColours, figures, bar, rating].map(
    (part) => part.element,
  );
  const element = make("article.message.bot", { ariaLabel: "Answer" }, reasoningFold, parts);

  /** @param {Message} answer @param {Versions} versions */
  function draw(answer, versions) {
    const { content, reasoning = "", state = "finished", sources, looked, tokens = [], facts = [] } = answer;
    const isWriting = session.writing === (answer.pair || answer.id) && state === "unfinished";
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
    evidence.draw(answer, isWriting);
    rating.draw(answer);
    readAloud.draw(answer, isWriting);
    tokenColours.show(tokens.length, () => tokens.length && tokensView(tokens));
    const shown = [!sources && !looked && !answer.pair && answer.model, ...facts, !isWriting && ENDINGS[state]];
    figures.show(shown, () => shown.map((figure) => figure && make("span", {}, figure)));
    const isLast = session.conversation.leaf === answer.id;
    buttons.show([versions.position, session.writing, isLast, state], () => [
      versions.draw(),
      !isWriting && answerButtons(context, answer, isLast),
    ]);
  }
  return { element, draw };
}

/** @param {Context} context @param {Message} answer @param {boolean} isLast */
function answerButtons({ session, actions }, { id, parent, content, closer, choice, state }, isLast) {
  const options = { disabled: Boolean(session.writing) };
  const isWhole = state === "finished";
  const retry = () => parent && actions.retry(parent, { closer, choice });
  const question = isLast && branch(session.conversation, id).findLast(({ role }) => role === "user");
  return [
    content && copyButton("Copy", () => content),
    parent && (isWhole ? iconButton("retry", "Retry", retry, options) : button("Retry", retry, options)),
    question && iconButton("undo", "Undo", ({ detail: clicks }) => clicks < 2 && actions.undo(question), options),
  ];
}
