// The lab's form: a control for each field of a LabSetup, shown in the views that read it.

import { make, tell } from "../kit/elements.js";

/** @import { LabSetup, ModelChoice, Offer } from "./records.js" */
/** @typedef {keyof LabSetup} Name */
/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
/** @typedef {[value: string, label: string][]} Options */

const MOST_LAYERS = 32; // until a model has loaded and told its own
const VIEWS = ["Answers", "Lens", "Attention", "Patching", "Steering"];
const HALF_WIDTH = ["source_answer", "target_answer", "head", "position", "beside", "raw"];

/** @returns {Record<Exclude<Name, "view">, [label: string, control: Control]>} */
function controls() {
  const line = (placeholder = "") => make("input", { type: "text", placeholder, spellcheck: false });
  const lines = (/** @type {number} */ rows) => make("textarea", { rows, spellcheck: false });
  const slider = (/** @type {number[]} */ ...[min, max, step]) =>
    make("input", { type: "range", min: `${min}`, max: `${max}`, step: `${step}` });
  const select = (/** @type {Options} */ ...options) => withOptions(make("select"), options);
  return {
    prompt: ["Prompt", lines(2)],
    other_prompt: ["The prompt to patch into", lines(2)],
    source_answer: ["First prompt's answer", line("its likeliest token")],
    target_answer: ["The other's answer", line("its likeliest token")],
    by: ["Patch each", select(["state", "State"], ["head", "Head"], ["mlp", "MLP"])],
    slots: ["Slots, one on each line", lines(2)],
    weight: ["Weight w", slider(0, 1, 0.01)],
    pin: ["Token to follow, with its space", line()],
    head: ["Head, or a block alone", line("9.6")],
    position: ["Position (-1 is the last)", make("input", { type: "number" })],
    layer: ["Layer", slider(0, MOST_LAYERS, 1)],
    strength: ["Strength", slider(-3, 3, 0.1)],
    positive: ["Steer toward, one example on each line", lines(3)],
    negative: ["Steer away from", lines(3)],
    vector_file: ["Or the name of a vector's file that you added", line()],
    lora: ["Adapter", select()],
    lora_strength: ["Adapter's strength", slider(-2, 2, 0.1)],
    ablate: ["Ablate heads and MLPs", line("9.9, mlp.3")],
    model: ["Model", select()],
    beside: ["Beside", select()],
    raw: ["Chat template", select(["null", "As the view suits"], ["false", "Use it"], ["true", "Leave it out"])],
  };
}

/** @param {HTMLSelectElement} select @param {Options} options */
function withOptions(select, options) {
  const shown = [...select.options].map(({ value, text }) => [value, text]);
  if (JSON.stringify(shown) !== JSON.stringify(options)) {
    select.replaceChildren(...options.map(([value, text]) => make("option", { value, text })));
  }
  return select;
}

export class LabForm {
  /** @type {ModelChoice[]} */
  models = [];
  #views;
  #fields;
  #radios;

  /**
   * `onEdit` follows each change by the visitor, and `onCommit` a released slider or Enter.
   * @param {Offer} offer @param {{ onEdit: (name: Name) => void, onCommit: () => void }} listeners
   */
  constructor(offer, { onEdit, onCommit }) {
    /** The values. They are kept here, since a control would round or drop what it cannot show. */
    this.setup = offer.first;
    this.#views = offer.views;
    const edit = (/** @type {Name} */ name, /** @type {unknown} */ value) => {
      this.show({ [name]: value });
      onEdit(name);
    };
    this.#fields = Object.entries(controls()).map(([key, [text, control]]) => {
      const name = /** @type {Name} */ (key);
      const output = make("output", { ariaHidden: "true" });
      const error = make("p.notice.failed", { role: "alert", hidden: true });
      const isNumber = ["range", "number"].includes(control.type);
      control.ariaLabel = text;
      control.oninput = () => {
        tell(error, "");
        if (name === "raw") edit(name, JSON.parse(control.value));
        else if (control.type === "number") edit(name, control.value ? Math.trunc(Number(control.value)) : -1);
        else edit(name, isNumber ? Number(control.value) : control.value);
      };
      if (control.type === "range") control.onchange = onCommit;
      else if (control instanceof HTMLInputElement) control.onkeydown = ({ key }) => key === "Enter" && onCommit();
      const caption = make("span", {}, text, control.type === "range" && output);
      const element = make("div.field", {}, make("label", {}, caption, control), error);
      element.dataset.field = name;
      element.classList.toggle("half", HALF_WIDTH.includes(name));
      return { name, control, output, error, element };
    });
    this.#radios = VIEWS.map((label) => {
      const value = label.toLowerCase();
      return make("input", { type: "radio", name: "lab-view", value, onchange: () => edit("view", value) });
    });
    const tabs = this.#radios.map((radio, index) => make("label", {}, radio, VIEWS[index]));
    this.element = make(
      "div.fields",
      {},
      make("div.views", { role: "radiogroup", ariaLabel: "View" }, tabs),
      this.#fields.map(({ element }) => element),
    );
  }

  /** Change these values, and suit the controls to the view and the model. @param {Partial<LabSetup>} changes */
  show(changes = {}) {
    const setup = (this.setup = { ...this.setup, ...changes });
    const model = this.models.find(({ name }) => name === setup.model);
    const models = this.models.map(({ name, label }) => /** @type {Options[0]} */ ([name, label]));
    const loras = (model?.loras ?? []).map((name) => /** @type {Options[0]} */ ([name, name]));
    /** @type {Partial<Record<Name, Options>>} */
    const choices = { model: models, beside: [["", "No other"], ...models], lora: [["", "None"], ...loras] };
    const hasSlots = setup.slots !== "" || `${setup.prompt}${setup.other_prompt}`.includes("{");
    const hasAdapters = loras.length > 0 || setup.lora !== "";
    /** @type {Partial<Record<Name, boolean>>} */
    const isNeeded = {
      slots: hasSlots || setup.view === "answers",
      weight: hasSlots,
      layer: setup.view === "steering" || setup.slots.includes("image("),
      lora: hasAdapters,
      lora_strength: hasAdapters,
    };
    for (const radio of this.#radios) radio.checked = radio.value === setup.view;
    for (const { name, control, output, element } of this.#fields) {
      const value = String(setup[name]);
      const options = choices[name];
      // A value that is not on offer stays in the list, so that it can be seen and changed.
      if (options && !options.some(([known]) => known === value)) options.push([value, value]);
      if (options && control instanceof HTMLSelectElement) withOptions(control, options);
      if (name === "layer") control.setAttribute("max", `${Math.max(model?.layers || MOST_LAYERS, setup.layer)}`);
      const isTyping = control.type === "number" && control === document.activeElement;
      if (control.value !== value && !isTyping) control.value = value;
      output.value = value;
      element.hidden = !this.#views[name].includes(setup.view) || isNeeded[name] === false;
    }
  }

  /** Show an error beside a field. Says whether that field is in view. @param {string} field @param {string} message */
  blame(field, message) {
    const blamed = this.#fields.find(({ name, element }) => name === field && !element.hidden);
    if (blamed) tell(blamed.error, message);
    blamed?.element.scrollIntoView({ block: "nearest" });
    return Boolean(blamed);
  }

  clearErrors() {
    for (const { error } of this.#fields) tell(error, "");
  }
}
