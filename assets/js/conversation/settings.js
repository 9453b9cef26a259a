// The open conversation's settings. A control shows the model's default until the visitor changes it.

import { Region, button, make, showValue } from "./elements.js";

const DETAILS = { auto: "Auto", low: "Quick", high: "Close" };

// Each kind of field takes its description and a function to call with a new value, or with undefined for none.
// It returns its element, and a function that shows a value.

function slider({ label, lowest, highest, step, default: initial }, set) {
  const range = make("input", { type: "range", min: lowest, max: highest, step, ariaLabel: `${label}, slider` });
  const number = make("input", { type: "number", min: lowest, max: highest, step: "any", ariaLabel: label });
  range.oninput = () => set(range.valueAsNumber);
  number.oninput = () => set(number.value === "" ? undefined : number.valueAsNumber);
  const show = (value = initial) => [range, number].forEach((input) => showValue(input, value));
  return { element: make("div.field.slider", {}, make("span", {}, label), number, range), show };
}

function checkbox({ label }, set) {
  const input = make("input", { type: "checkbox", onchange: () => set(input.checked) });
  return { element: make("label.field.check", {}, input, label), show: (value = false) => (input.checked = value) };
}

function number({ label }, set) {
  const input = make("input", {
    type: "number",
    oninput: () => set(input.value === "" ? undefined : input.valueAsNumber),
  });
  return { element: make("label.field", {}, label, input), show: (value = "") => showValue(input, value) };
}

function text({ label, placeholder = "" }, set) {
  const input = make("textarea", { rows: 2, placeholder, dir: "auto", oninput: () => set(input.value || undefined) });
  return { element: make("label.field", {}, label, input), show: (value = "") => showValue(input, value) };
}

function choice({ label, choices, hint }, set) {
  const options = Object.entries(choices).map(([value, name]) => make("option", { value }, name));
  const input = make("select", { ariaLabel: label, onchange: () => set(input.value) }, options);
  const element = make("label.field", {}, label, input, hint && make("small", {}, hint));
  return { element, show: (value) => (input.value = value) };
}

/** Whether a model reasons unasked is up to its template, so that is a third position. */
function reasoningSwitch(_description, set) {
  const choices = { null: "The model's default", true: "On", false: "Off" };
  const { element, show } = choice({ label: "Reasoning", choices }, (value) => set(JSON.parse(value)));
  return { element, show: (value) => show(String(value)) };
}

const KINDS = { slider, checkbox, number, text };

export class SettingsPanel {
  #context;
  #pictures = new Region("div.panel");
  #basic = new Region();
  #more = new Region();
  #reset;
  #fields = new Map(); // by name: a function that shows the settings

  constructor(context) {
    this.#context = context;
    const useDefaults = (settings) => Object.assign(settings, { sampling: {}, thinking: null });
    this.#reset = button("Back to the model's defaults", () => context.session.configure(useDefaults));
    const more = make("details", {}, make("summary", {}, "More sampling"), this.#more.element);
    const all = make("details.panel", {}, make("summary", {}, "Settings"), this.#basic.element, more, this.#reset);
    this.elements = [this.#pictures.element, all];
  }

  draw() {
    const { setup, session, models, draft } = this.#context;
    const { settings, messages } = session.conversation;
    const { controls = [], reasons, base_model: isBase } = models.chosen ?? {};
    const hasPictures = draft.attachments.some(({ picture }) => picture) || messages.some(({ given }) => given?.length);
    const showsPictures = models.canLook && (setup.tab === "vision" || hasPictures);
    this.#pictures.show(showsPictures, () => showsPictures && this.#pictureFields());
    this.#basic.show([controls, reasons, isBase], () => [
      !isBase &&
        this.#setting("system", text, { label: "System prompt", placeholder: "Empty uses the model's default" }),
      reasons && this.#setting("thinking", reasoningSwitch),
      controls.filter((control) => control.basic).map((control) => this.#sampling(control)),
    ]);
    this.#more.show(controls, () =>
      controls.filter((control) => !control.basic).map((control) => this.#sampling(control)),
    );
    for (const show of this.#fields.values()) show(settings);
    this.#reset.hidden = !Object.keys(settings.sampling).length && settings.thinking === null;
  }

  #pictureFields() {
    const hint = "Auto is quick for photographs, and looks closely at small print.";
    return [
      this.#setting("detail", choice, { label: "Detail", choices: DETAILS, hint }),
      this.#setting("compare", checkbox, { label: "Compare with earlier pictures" }),
    ];
  }

  #setting(name, kind, description) {
    const set = (value = "") => this.#context.session.configure((settings) => (settings[name] = value));
    const { element, show } = kind(description, set);
    this.#fields.set(name, (settings) => show(settings[name]));
    return element;
  }

  #sampling(control) {
    const set = (value) =>
      this.#context.session.configure(({ sampling }) => {
        if (value === undefined) delete sampling[control.name];
        else sampling[control.name] = value;
      });
    const { element, show } = KINDS[control.kind](control, set);
    this.#fields.set(control.name, ({ sampling }) => show(sampling[control.name]));
    return element;
  }
}
