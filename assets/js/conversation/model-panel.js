// Choosing a model, its state and its card, and the line that tells a visitor who answers.

import { Region, button, failure, iconButton, make, notice, progressBar } from "./elements.js";

export class ModelPanel {
  caution = new Region("p.caution");
  #context;
  #choices = new Region("select", { ariaLabel: "Model" });
  #banner = new Region("div.model-status");
  #adaptation = new Region("div.adaptation");
  #card = new Region("dl.card");

  constructor(context) {
    this.#context = context;
    this.picker = this.#choices.element;
    this.picker.hidden = context.setup.tab !== "chat";
    this.picker.onchange = () => this.#choose(this.picker.value);
    this.about = make("details.panel", {}, make("summary", {}, "About this model"), this.#card.element);
    this.loader = this.#makeLoader();
    this.notices = [this.#banner.element, this.#adaptation.element];
  }

  draw() {
    const { setup, models, session } = this.#context;
    const { name, state, detail, fraction, card = [] } = models.chosen;
    const choices = models.chat.map((model) => [model.name, model.label]);
    this.#choices.show(choices, () => choices.map(([value, label]) => make("option", { value }, label)));
    this.picker.value = name;
    this.#card.show(card, () => card.map(([label, value]) => [make("dt", {}, label), make("dd", {}, value)]));
    this.loader.hidden = !models.canLoad || setup.tab !== "chat";

    const wanted = session.conversation.settings.model;
    const isMissing = setup.tab === "chat" && wanted && wanted !== name;
    this.#banner.show([name, state, detail, fraction, isMissing && wanted], () => [
      isMissing &&
        notice(`This conversation used ${wanted}, which this server does not have. ${name} answers instead.`),
      state === "loading" && progressBar({ stage: `${name}: ${detail}`, fraction }),
      state === "failed" && failure(`${name} is not available. ${detail}`),
      state === "failed" && button("Load it again", () => models.watch({ retry: true })),
      state !== "loading" && state !== "failed" && notice(detail),
    ]);
    const label = !isMissing && session.conversation.settings.adaptation?.label;
    const remove = () => session.configure((settings) => (settings.adaptation = null));
    this.#adaptation.show(label, () => label && [label, iconButton("close", `Remove ${label}`, remove)]);
    const caution = this.#cautionText();
    this.caution.show(caution, () => caution);
  }

  #cautionText() {
    const { setup, models } = this.#context;
    const { chosen, reader } = models;
    if (setup.tab === "vision" && models.canRead) {
      const roles = `${chosen.label} looks at pictures, and ${reader.label} reads their text.`;
      return `${roles} Both are AI models, and can be wrong.`;
    }
    return `Answers are written by ${chosen.label}, an AI model. It can be wrong, so check what matters.`;
  }

  /** Steering and adapters mean something to one model only. */
  #choose(name) {
    return this.#context.session.configure((settings) => Object.assign(settings, { model: name, adaptation: null }));
  }

  #makeLoader() {
    const placeholder = "owner/repo or owner/repo:Q4_K_M";
    const field = make("input", { type: "text", ariaLabel: "Hub model", placeholder, required: true });
    const load = button("Load", null, { type: "submit" });
    const outcome = new Region();
    const showProgress = (progress) => outcome.show(progress, () => progressBar(progress));
    const onsubmit = async (event) => {
      event.preventDefault();
      load.disabled = true;
      try {
        await this.#choose(await this.#context.models.load(field.value.trim(), showProgress));
        field.value = "";
        outcome.show(null, () => null);
      } catch (error) {
        outcome.show(error.message, () => failure(error.message));
        outcome.element.scrollIntoView({ block: "nearest" });
      }
      load.disabled = false;
    };
    const form = make("form.actions", { onsubmit }, field, load);
    return make("details.panel.loader", {}, make("summary", {}, "Load another model"), form, outcome.element);
  }
}
