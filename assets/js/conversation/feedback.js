// Feedback for the owner: an answer's thumbs and comment, and the panel in which the owner reads the results.

import { button, download, iconButton, make, Region, reporting } from "../kit/elements.js";
import { answersWith } from "./tree.js";
import { rate, sealOf } from "./votes.js";

/** @import { Context } from "./main.js" */
/** @import { Results, Table } from "./records.js" */
/** @import { Message } from "./tree.js" */

/** `buttons` go beside an answer's others, and `element` below them. @param {Context} context */
export function ratingView(context) {
  const { setup, session, actions } = context;
  const buttons = new Region("div.actions.thumbs");
  const sent = new Region("div.comment");
  const form = make("div.editing");
  let id = "";

  /** @param {string} value */
  function openForm(value) {
    if (form.hasChildNodes()) return;
    const field = make("textarea", { ariaLabel: "Comment for the owner", rows: 2, dir: "auto", value });
    const close = () => form.replaceChildren();
    const submit = actions.action(() => rate(context, id, { comment: field.value.trim() }).then(close));
    form.append(field, make("div.actions", {}, button("Cancel", close), button("Send the comment", submit)));
    field.focus({ preventScroll: true });
    form.scrollIntoView({ block: "nearest" });
  }

  /** @param {Message} answer */
  function draw(answer) {
    const { thumb = "", comment = "" } = answer;
    const answers = answersWith(session.conversation, answer.id);
    const canRate = setup.voting.disclosure && sealOf(answers) && answers.every(({ state }) => state === "finished");
    id = answer.id;
    /** @param {"up" | "down"} way @param {string} label */
    const thumbButton = (way, label) => {
      const toggle = actions.action(() => rate(context, id, { thumb: thumb === way ? "" : way }));
      return iconButton(way, label, toggle, { ariaPressed: `${thumb === way}` });
    };
    const drawButtons = () => [
      thumbButton("up", "Good answer"),
      thumbButton("down", "Bad answer"),
      iconButton("comment", "Comment", () => openForm(comment)),
    ];
    buttons.show([canRate, thumb, comment], () => canRate && drawButtons());
    sent.show(comment, () => comment && make("small.typed", { dir: "auto" }, `Your comment: ${comment}`));
  }
  return { buttons: buttons.element, element: make("div.rating", {}, sent.element, form), draw };
}

/** The key is held only by its field, since the browser may be a shared one. @param {Context} context */
export function resultsPanel({ client, setup }) {
  const key = make("input", {
    type: "password",
    ariaLabel: "Feedback key",
    placeholder: "feedback_key",
    required: true,
  });
  const form = make("form.actions", {}, key, make("button.labelled", {}, "Show"));
  const problem = make("p.notice.failed", { role: "alert", hidden: true });
  const dialog = make("dialog.results", { ariaLabel: "Feedback", onclose: () => dialog.replaceChildren() });

  async function show() {
    /** @type {Results} */
    const { summary, tables } = await client.call("results", { key: key.value });
    const outcome = make("p", { role: "status", hidden: true });
    async function savePairs() {
      /** @type {string[]} */
      const lines = await client.call("pairs", { key: key.value });
      if (!lines.length) throw new Error("There are no pairs yet. Each comes from a vote for A or for B.");
      download("pairs.jsonl", new Blob(lines));
    }
    const buttons = [button("Download pairs", reporting(outcome, savePairs)), button("Close", () => dialog.close())];
    dialog.replaceChildren(make("div.actions", {}, make("p", {}, summary), buttons), outcome, ...tables.map(tableView));
    dialog.showModal();
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    reporting(problem, show)();
  };
  const summary = make("summary", {}, "Feedback, for the owner");
  return make("details.panel.owner", { hidden: !setup.voting.has_results }, summary, form, problem, dialog);
}

/** @param {Table} table */
function tableView({ title, rows: [headings, ...rows] }) {
  /** @param {"th" | "td"} tag @param {string[]} cells */
  const row = (tag, cells) =>
    make(
      "tr",
      {},
      cells.map((text) => make(tag, { dir: "auto" }, text)),
    );
  const body = rows.map((cells) => row("td", cells));
  return make("div.table", { tabIndex: 0 }, make("table", {}, make("caption", {}, title), row("th", headings), body));
}
