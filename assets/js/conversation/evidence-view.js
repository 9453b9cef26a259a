// The evidence for an answer from files: its quote, the marks in its text, and what the model was given.

import { button, copyButton, folded, make, Region } from "../kit/elements.js";
import { thumbnail } from "./attachment-view.js";
import { covered } from "./matching.js";
import { citation, filesBefore, placeOf } from "./place.js";
import { openViewer } from "./viewer.js";

/** @import { Context } from "./main.js" */
/** @import { Place } from "./place.js" */
/** @import { Choice, SavedPassage, SavedPoint } from "./records.js" */
/** @import { Message } from "./tree.js" */

const LOOKS = { low: "took a quick look at", high: "looked closely at" };
const UNQUOTED = "No sentence of the file was found that answers this, so check the answer.";
const LIST = new Intl.ListFormat("en-GB");

/** `quote` stands above the answer's text, and `account` below it. @param {Context} context @param {HTMLElement} body that text */
export function evidenceView(context, body) {
  const [quote, warning, given, choices] = [new Region(), new Region(), new Region(), new Region("div.choices")];
  const account = make("div", {}, warning.element, given.element, choices.element);
  let isAnnotated = false;

  /** @param {Message} answer @param {boolean} isWriting */
  function draw(answer, isWriting) {
    const { sources, state = "finished" } = answer;
    const { session, model } = context;
    const isUnquoted = Boolean(sources?.total_passages && sources.passages.length && !sources.summary);
    quote.show([sources?.quote, isUnquoted], () =>
      sources?.quote ? quoteView(context, answer, sources.quote) : isUnquoted && make("p.unquoted", {}, UNQUOTED),
    );
    given.show([answer.given, answer.looked, Boolean(sources), answer.model], () => givenView(context, answer));
    const canChoose = session.conversation.leaf === answer.id && !session.writing;
    choices.show([canChoose, model.can_look, model.can_read], () => canChoose && choiceButtons(context, answer));
    warning.show([state, isWriting], () => !isWriting && warningView(answer));
    if (isAnnotated || state !== "finished") return;
    isAnnotated = true;
    for (const point of sources?.points ?? []) linkPoint(context, answer, body, point);
    markFigures(body, sources?.unsupported ?? []);
  }
  return { quote, account: { element: account }, draw };
}

/** @param {Context} context @param {Message} answer @param {SavedPassage} passage */
function quoteView(context, answer, passage) {
  const place = placeOf(context, answer, passage);
  const cited = citation(passage.document, place?.label ?? passage.label);
  const header = passage.header && make("small", {}, passage.header);
  // The lines of a page's prose end where the paper does, which means nothing here.
  const isWrapped = passage === answer.sources?.quote && /(^|, )page \d+$/.test(passage.label);
  const text = isWrapped && !passage.text.includes("|") ? passage.text.replace(/\s*\n/g, " ") : passage.text;
  const words = make("blockquote.typed", { dir: "auto" }, header, text);
  const link = place ? placeLink(context, place, cited) : cited;
  const copy = copyButton("Copy quote", () => `“${text}” (${cited})`);
  // A drag that selects words also ends in a click.
  words.onclick = () => link instanceof HTMLElement && getSelection()?.isCollapsed && link.click();
  return make("figure.quote", {}, words, make("figcaption", {}, make("cite", {}, link), copy));
}

/** @param {Context} context @param {Place} place @param {string} label */
function placeLink({ client, actions }, place, label) {
  const title = place.moment ? "Play this moment" : `Open ${citation(place.attachment.name, place.label)}`;
  const link = make("button.place", { type: "button", title, ariaHasPopup: "dialog" }, label);
  link.onclick = actions.action(() => openViewer(client, link.closest(".conversation") ?? document.body, place));
  return link;
}

/** One line that names the model and the files. It unfolds to the passages. @param {Context} context @param {Message} answer */
function givenView(context, answer) {
  const { model, looked, sources, given = [] } = answer;
  const files = given.map(context.library.attachment);
  const passages = sources?.passages ?? [];
  if (!looked && !passages.length && !sources?.from_notes) return null;
  const names = new Set([...files.map(({ name }) => name), ...passages.map(({ document }) => document)]);
  const words = `${model || "The model"} ${extentOf(answer)} ${LIST.format(names)}`;
  const line = [words, files.map(thumbnail)];
  if (!passages.length) return make("p.given", {}, line);
  const quotes = () => passages.map((passage) => quoteView(context, answer, passage));
  return folded("details.given", line, () => make("div", { tabIndex: 0 }, quotes()));
}

/** @param {Message} answer */
function extentOf({ looked, sources }) {
  if (looked) return LOOKS[looked];
  if (sources?.from_notes) return "wrote this from its own notes on each part of";
  const { passages = [], whole, total_passages: total = 0 } = sources ?? {};
  if (whole || passages.length === total) return "read all of";
  const count = total ? `${passages.length} of ${total.toLocaleString("en")}` : `${passages.length}`;
  return `read ${count} ${count === "1" ? "passage" : "passages"} of`;
}

/** Each asks the question again in another way, and keeps this answer as a version. @param {Context} context @param {Message} answer */
function choiceButtons(context, answer) {
  const { parent, looked, sources, given = [], state } = answer;
  const { model, actions } = context;
  const files = filesBefore(context, answer);
  if (!parent || !files.length || model.completes) return null;
  /** @param {string} label @param {Partial<Choice>} choice */
  const again = (label, choice, closer = false) => button(label, () => actions.retry(parent, { choice, closer }));
  const all = files.map((_, position) => position);
  const used = all.filter((position) => given.includes(files[position].id));
  const pictures = used.filter((position) => files[position].picture);
  const hasText = (/** @type {number} */ position) => files[position].pages.some(({ text }) => text);
  const readable = model.can_read ? all.filter(hasText) : [];
  const usable = all.filter((position) => readable.includes(position) || (model.can_look && files[position].picture));
  const others = usable.filter((position) => used.length > 1 || position !== used[0]);
  const couldLookCloser = model.can_look && pictures.length && !(looked === "high" && state === "finished");
  const couldRead = looked && used.some((position) => readable.includes(position));
  const isGuessedSummary = sources?.summary && !answer.choice?.summary;
  const summary = answer.choice?.summary;
  return [
    couldLookCloser && again("Look closer", { files: pictures }, true),
    couldRead && again("Read its text", { files: used, look: false }),
    isGuessedSummary && again("Answer, do not summarise", { ...answer.choice, summary: false }),
    others.map((position) => {
      const use = again(`Use ${files[position].name}`, { files: [position], summary });
      use.append(thumbnail({ ...files[position], name: "" })); // pasted pictures all have one name
      return use;
    }),
    readable.length > 1 &&
      readable.some((position) => !used.includes(position)) &&
      again("Use all files", { files: readable, look: false, summary }),
  ];
}

/** @param {Message} answer */
function warningView({ sources, state, content, looked }) {
  const figures = [...new Set(sources?.unsupported)];
  if (state !== "finished" && sources && !figures.length && /\d/.test(content)) {
    return make("p.given", {}, "The answer did not end, so its figures were not checked.");
  }
  if (!figures.length) return null;
  const quoted = LIST.format(figures.map((figure) => `“${figure}”`));
  const [is, it] = figures.length > 1 ? ["are", "them"] : ["is", "it"];
  const finding = `${quoted} ${is} not in the text that ${looked ? "was read from the picture" : "the model was given"}.`;
  const advice = `The model may have misread, calculated or invented ${it}, so check the file.`;
  return make("p.notice.unsupported", { role: "status" }, `${finding} ${advice}`);
}

/** Those of an answer's own words. @param {HTMLElement} body */
function textNodesOf(body) {
  const walker = document.createTreeWalker(body, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(/** @type {Text} */ (walker.currentNode));
  return nodes.filter((node) => !node.parentElement?.closest("button, mark, .math"));
}

/** @param {HTMLElement} body @param {string[]} figures */
function markFigures(body, figures) {
  const longestFirst = figures.filter(Boolean).sort((first, second) => second.length - first.length);
  if (!longestFirst.length) return;
  const escaped = longestFirst.map((figure) => figure.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`(?<!\\d[.,]?)(${escaped.join("|")})(?![.,]?\\d)`);
  const marked = (/** @type {string} */ figure) => make("mark.unsupported", { title: "Not found in the file" }, figure);
  for (const node of textNodesOf(body)) {
    node.replaceWith(...node.data.split(pattern).map((text, index) => (index % 2 ? marked(text) : text)));
  }
}

/** Put a link to its part of the file after a summary's point. @param {Context} context @param {Message} answer @param {HTMLElement} body @param {SavedPoint} point */
function linkPoint(context, answer, body, { text, passage }) {
  const place = placeOf(context, answer, passage);
  const nodes = textNodesOf(body);
  const before = answer.content.slice(0, Math.max(0, answer.content.indexOf(text)));
  const texts = nodes.map((node) => node.data);
  const last = covered(texts, text, before).at(-1);
  if (!place || !last) return;
  // A node may hold several points. This one ends after the punctuation that follows its last letter.
  const node = nodes[last.index];
  const letters = [...node.data.matchAll(/[\p{L}\p{N}][^\s\p{L}\p{N}]*/gu)];
  const end = letters[Math.round(last.to * letters.length) - 1];
  const rest = node.splitText(end ? end.index + end[0].length : node.length);
  const isOneFile = answer.given?.length === 1;
  const label = (isOneFile && place.label) || citation(place.attachment.name, place.label);
  rest.before(" ", placeLink(context, place, label));
}
