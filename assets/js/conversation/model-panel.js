// Choosing a model, its state and its card, and the line that tells a visitor who answers.

import { button, failure, iconButton, make, messageOf, notice, progressBar, Region, setText } from "../kit/elements.js";
import { hidesNames } from "./comparison.js";
import { branch } from "./tree.js";

/** @import { Context } from "./main.js" */

// A call that stayed open through a long download would take one of the browser's six connections.
const POLL_MS = 1000;
const PAIR_CAUTION = "Both answers are written by AI models. They can be wrong, so check what matters.";

/** It keeps `context.model` up to date. @param {Context} context @param {() => void} onUpdate */
export function modelPanel(context, onUpdate) {
  const { client, session } = context;
  const picker = new Region("select", { ariaLabel: "Model" });
  const status = new Region("div.model-status");
  const adaptation = new Region("div.adaptation");
  const card = new Region("dl.card");
  const caution = make("p.caution");
  const loader = loaderPanel(context);
  picker.element.onchange = ({ target }) => target instanceof HTMLSelectElement && choose(context, target.value);
  let lastAsked = "";
  let turn = 0; // only the latest call counts

  /** Start the model if need be, and follow it until it has loaded or failed. */
  async function update(retry = false) {
    const own = ++turn;
    const answers = branch(session.conversation).flatMap(({ model, looked }) => (model ? { model, looked } : []));
    const values = { name: session.conversation.settings.model, answers, retry };
    // The next question reports a server that cannot be reached.
    const model = await client.call("model", values).catch(() => null);
    if (!model || own !== turn) return;
    context.model = model;
    onUpdate();
    if (model.loading) setTimeout(() => own === turn && update(), POLL_MS);
  }

  function draw() {
    const { id, settings, leaf } = session.conversation;
    const { model } = context;
    // Also after each answer, since the server may have been restarted with other models.
    const asked = JSON.stringify([id, settings.model, leaf, session.writing]);
    if (asked !== lastAsked) update();
    lastAsked = asked;

    picker.show([id, model.choices, model.name], () =>
      model.choices.map(([label, name]) => new Option(label, name, false, name === model.name)),
    );
    status.show([model.notices, model.loading, model.failure], () => [
      model.notices.map(notice),
      model.loading && progressBar(model.loading),
      model.failure && [failure(model.failure), button("Load it again", () => update(true))],
    ]);
    const label = settings.model === model.name && settings.adaptation?.label;
    const remove = () => choose(context, model.name);
    adaptation.show(label, () => label && [label, iconButton("close", `Remove ${label}`, remove)]);
    card.show(model.card, () => model.card.map(([label, value]) => [make("dt", {}, label), make("dd", {}, value)]));
    setText(caution, `${settings.rival ? PAIR_CAUTION : model.caution} ${context.setup.voting.disclosure}`.trim());
    picker.element.hidden = context.setup.tab !== "chat" || hidesNames(context);
    about.hidden = hidesNames(context);
    loader.hidden = !model.can_load;
  }

  const about = make("details.panel", {}, make("summary", {}, "About this model"), card.element);
  const notices = [status.element, adaptation.element];
  return { picker: picker.element, notices, caution, panels: [about, loader], draw };
}

/** Steering and adapters belong to one model, so they end. @param {Context} context @param {string} model */
function choose({ session }, model) {
  return session.change(({ settings }) => {
    if (settings.rival === model) settings.rival = settings.model; // the two change sides
    Object.assign(settings, { model, adaptation: null });
  });
}

/** @param {Context} context */
function loaderPanel(context) {
  const placeholder = "owner/repo or owner/repo:Q4_K_M";
  const field = make("input", { type: "text", ariaLabel: "Hub model", placeholder, required: true });
  const submit = make("button.labelled", {}, "Load");
  const outcome = make("div");
  const form = make("form.actions", {}, field, submit);
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      for await (const frame of context.client.stream("load", { name: field.value.trim() })) {
        if (typeof frame === "string") await choose(context, frame);
        else outcome.replaceChildren(progressBar(frame));
      }
      outcome.replaceChildren();
      field.value = "";
    } catch (error) {
      outcome.replaceChildren(failure(messageOf(error)));
      outcome.scrollIntoView({ block: "nearest" });
    }
    submit.disabled = false;
  };
  return make("details.panel.loader", {}, make("summary", {}, "Load another model"), form, outcome);
}
