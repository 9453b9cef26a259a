// One of the model's answers, with what it was given and how it ended.

import { thumbnail } from "./attachment-view.js";
import { Region, button, copyButton, failure, folded, iconButton, make, notice, progressBar } from "./elements.js";
import { typeset } from "./math.js";
import { tokensView } from "./tokens.js";

const ENDINGS = { stopped: "Stopped", unfinished: "Interrupted" };
const WAYS = { "": "Read the text of", low: "Took a quick look at", high: "Looked closely at" };

export class AnswerView {
  #actions;
  #reasoningText = make("div.typed", { dir: "auto" });
  #reasoning = make("details.reasoning", { hidden: true }, make("summary", {}, "Reasoning"), this.#reasoningText);
  #body = make("div.body", { dir: "auto" });
  #shown = null;
  #blocks = []; // the HTML of each child of the body
  #status = new Region();
  #given = new Region();
  #tokens = new Region();
  #facts = new Region("p.facts");
  #buttons = new Region("div.actions");

  constructor(_answer, actions) {
    this.#actions = actions;
    const regions = [this.#status, this.#given, this.#tokens, this.#facts, this.#buttons].map(({ element }) => element);
    this.element = make("article.message.bot", { ariaLabel: "Answer" }, this.#reasoning, this.#body, regions);
  }

  update(answer, context) {
    const { content, reasoning = "", state, sources, given = [], tokens = [], facts = [] } = answer;
    const isWriting = context.writing === answer.id && state === "unfinished";
    this.element.ariaBusy = String(isWriting);
    this.#reasoning.hidden = !reasoning;
    if (this.#reasoningText.textContent !== reasoning) this.#reasoningText.textContent = reasoning;
    this.#showBody(answer, context.completes);

    const progress =
      isWriting && !content && (reasoning ? { stage: "Reasoning" } : (answer.progress ?? { stage: "Thinking" }));
    this.#status.show([progress, answer.notice, answer.error], () => [
      progress && progressBar(progress),
      notice(answer.notice),
      failure(answer.error),
    ]);
    this.#given.show([given, Boolean(sources)], () => [
      givenView(given.map(context.attachment).filter(Boolean), answer.looked),
      sources?.passages.length > 0 && sourcesView(sources),
    ]);
    this.#tokens.show(tokens.length, () => tokens.length > 0 && tokensView(tokens));
    const figures = [answer.model, ...facts, !isWriting && ENDINGS[state]].filter(Boolean);
    this.#facts.show(figures, () => figures.map((figure) => make("span", {}, figure)));
    const { versions, busy, isLast, canLook } = context;
    this.#buttons.show([versions.key, busy, isLast, canLook, isWriting, state], () => {
      return isWriting ? versions.draw() : this.#drawButtons(answer, context);
    });
  }

  #drawButtons(answer, { versions, busy, isLast, canLook }) {
    const { parent, closer, state, given = [] } = answer;
    const retry = () => this.#actions.retry(parent, { closer });
    const lookCloser = () => this.#actions.retry(parent, { closer: true });
    const isWhole = state === "finished";
    const couldLookCloser = canLook && given.length > 0 && !(answer.looked === "high" && isWhole);
    const options = { disabled: busy };
    return [
      versions.draw(),
      answer.content && copyButton("Copy", () => answer.content),
      parent && (isWhole ? iconButton("retry", "Retry", retry, options) : button("Retry", retry, options)),
      parent && isLast && iconButton("undo", "Undo", this.#actions.undo, options),
      isLast && couldLookCloser && button("Look closer", lookCloser, options),
    ];
  }

  /** Only the blocks that changed are replaced, which keeps a frame cheap and a selection in place. */
  #showBody({ content, html }, asTyped) {
    const isPlain = asTyped || html === undefined;
    const shown = isPlain ? content : html;
    if (shown === this.#shown) return;
    this.#shown = shown;
    this.#body.classList.toggle("typed", isPlain);
    if (isPlain) {
      this.#body.textContent = content;
      this.#blocks = [];
      return;
    }
    const blocks = [...make("template", { innerHTML: html }).content.children];
    const sources = blocks.map((block) => block.outerHTML);
    const firstChanged = sources.findIndex((source, index) => source !== this.#blocks[index]);
    const kept = firstChanged < 0 ? sources.length : firstChanged;
    for (const stale of [...this.#body.childNodes].slice(kept)) stale.remove();
    this.#body.append(...blocks.slice(kept).map(decorated));
    this.#blocks = sources;
  }
}

function decorated(block) {
  const wrapper = make("div", {}, block);
  for (const link of wrapper.querySelectorAll("a"))
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
  for (const code of wrapper.querySelectorAll("pre > code")) {
    code.after(copyButton("Copy the code", () => code.textContent));
  }
  wrapper.querySelectorAll(".math").forEach(typeset);
  return block;
}

function givenView(pictures, looked = "") {
  return pictures.length > 0 && make("p.given", {}, WAYS[looked], pictures.map(thumbnail));
}

function sourcesView({ passages, whole }) {
  const names = [...new Set(passages.map((passage) => passage.document))];
  const labels = [...new Set(passages.map((passage) => passage.label))].filter(Boolean);
  const count = passages.length === 1 ? "1 passage" : `${passages.length} passages`;
  const places = labels.length && names.length === 1 ? `: ${labels.join(", ")}` : "";
  const summary = whole ? `Given all of ${names.join(", ")}` : `Given ${count} of ${names.join(", ")}${places}`;
  const quote = ({ document, label, text }) =>
    make("blockquote", {}, make("cite", {}, [document, label].filter(Boolean).join(", ")), make("div.typed", {}, text));
  return folded("details.sources", summary, () => make("div", { tabIndex: 0 }, passages.map(quote)));
}
