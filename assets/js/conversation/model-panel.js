// Choosing a model, its state and its card, and the line that tells a visitor who answers.

import { button, failure, iconButton, make, messageOf, notice, progressBar, Region, setText } from "../kit/elements.js";
import { branch } from "./tree.js";

/** @import { Context } from "./main.js" */

// A call that stayed open through a long download would take one of the browser's six connections.
const POLL_MS = 1000;

/** Keeps `context.model` up to date, and calls `onUpdate` then. @param {Context} context @param {() => void} onUpdate */
export function modelPanel(context, onUpdate) {
  const { client, session } = context;
  const picker = new Region("div.picker");
  const status = new Region("div.model-status");
  const adaptation = new Region("div.adaptation");
  const card = new Region("dl.card");
  const caution = make("p.caution");
  const loader = loaderPanel(context);
  let lastAsked = "";
  let turn = 0; // only the latest call counts

  /** Start the model if need be, and follow it until it has loaded or failed. */
  async function update(retry = false) {
    const own = ++turn;
    const lastRead = branch(session.conversation).findLast(({ model, looked }) => model && !looked);
    const values = { name: session.conversation.settings.model, last_reader: lastRead?.model ?? "", retry };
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

    picker.show([id, model.choices, model.name], () => {
      const options = model.choices.map(([label, name]) => new Option(label, name, false, name === model.name));
      const select = make("select", { ariaLabel: "Model", onchange: () => choose(context, select.value) }, options);
      return options.length > 0 && select;
    });
    status.show([model.notices, model.loading, model.failure], () => [
      model.notices.map(notice),
      model.loading && progressBar(model.loading),
      model.failure && [failure(model.failure), button("Load it again", () => update(true))],
    ]);
    const label = settings.model === model.name && settings.adaptation?.label;
    const remove = () => choose(context, model.name);
    adaptation.show(label, () => label && [label, iconButton("close", `Remove ${label}`, remove)]);
    card.show(model.card, () => model.card.map(([label, value]) => [make("dt", {}, label), make("dd", {}, value)]));
    setText(caution, model.caution);
    loader.hidden = !model.can_load;
  }

  const about = make("details.panel", {}, make("summary", {}, "About this model"), card.element);
  return {
    picker: picker.element,
    notices: [status.element, adaptation.element],
    caution,
    panels: [about, loader],
    draw,
  };
}

/** Steering and adapters mean something to one model only, so they end. @param {Context} context @param {string} model */
function choose({ session }, model) {
  return session.change(({ settings }) => Object.assign(settings, { model, adaptation: null }));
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
        outcome.replaceChildren(frame.stage === undefined ? "" : progressBar(frame));
        if (frame.stage === undefined) await choose(context, frame);
      }
      field.value = "";
    } catch (error) {
      outcome.replaceChildren(failure(messageOf(error)));
      outcome.scrollIntoView({ block: "nearest" });
    }
    submit.disabled = false;
  };
  return make("details.panel.loader", {}, make("summary", {}, "Load another model"), form, outcome);
}
