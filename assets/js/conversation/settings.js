// The open conversation's settings. A control shows the model's default until the visitor changes it.

import { button, make, Region, showValue } from "../kit/elements.js";

/** @import { Context } from "./main.js" */
/** @import { Control, ConversationSettings } from "./records.js" */

/** The inputs that show a control. A slider has two, which follow each other. @param {Control} control */
function inputsOf({ kind, label, hint, choices, lowest, highest, step }) {
  if (kind === "text") return [make("textarea", { rows: 2, placeholder: hint, dir: "auto" })];
  const options = choices.map(([name, value]) => new Option(name, `${value ?? ""}`));
  if (kind === "choice") return [make("select", { ariaLabel: label }, options)];
  if (kind !== "slider") return [make("input", { type: kind })];
  const bounds = { min: `${lowest}`, max: `${highest}` };
  const range = make("input", { type: "range", ...bounds, step: `${step}`, ariaLabel: `${label}, slider` });
  return [make("input", { type: "number", ...bounds, step: "any", ariaLabel: label }), range];
}

/** Null for a field that is empty. @param {ReturnType<typeof inputsOf>[0]} input @param {Control} control */
function enteredIn(input, { choices }) {
  if (input instanceof HTMLSelectElement) return choices[input.selectedIndex][1];
  if (input instanceof HTMLTextAreaElement || !input.value) return input.value || null;
  return input.type === "checkbox" ? input.checked : input.valueAsNumber;
}

/** What a model has a default for: not typed text, such as a schema. @param {ConversationSettings} settings */
function overrides({ sampling }) {
  return Object.keys(sampling).filter((name) => typeof sampling[name] !== "string");
}

/** @param {Context} context */
export function settingsPanel(context) {
  const { setup, session, draft, library } = context;
  const groups = { pictures: new Region("div.panel"), basic: new Region(), more: new Region() };
  /** @type {Map<Control["name"], { control: Control, inputs: ReturnType<typeof inputsOf> }>} */
  const fields = new Map();
  const reset = button("Back to the model's defaults", () =>
    session.change(({ settings }) => {
      for (const name of overrides(settings)) delete settings.sampling[name];
      settings.thinking = null;
    }),
  );

  /** @param {Control} control */
  function field(control) {
    const { name, kind, label, hint } = control;
    const inputs = inputsOf(control);
    const set = (/** @type {Control["default"]} */ value) =>
      session.change(({ settings }) => {
        if (name in settings) Object.assign(settings, { [name]: value ?? control.default });
        else if (value === null) delete settings.sampling[name];
        else settings.sampling[name] = value;
      });
    for (const input of inputs) input.oninput = () => set(enteredIn(input, control));
    fields.set(name, { control, inputs });
    const note = kind === "choice" && hint && make("small", {}, hint);
    return make(`${kind === "slider" ? "div" : "label"}.field.${kind}`, {}, make("span", {}, label), inputs, note);
  }

  function draw() {
    const { settings, messages } = session.conversation;
    const attachments = [...draft.attachments, ...messages.flatMap((each) => each.attachments.map(library.attachment))];
    groups.pictures.element.hidden = setup.tab === "chat" && !attachments.some(({ picture }) => picture);
    for (const [name, region] of Object.entries(groups)) {
      const controls = context.model.controls.filter(({ group }) => group === name);
      region.show(controls, () => controls.map(field));
    }
    for (const [name, { control, inputs }] of fields) {
      const value = Reflect.get(settings, name) ?? settings.sampling[name] ?? control.default ?? "";
      if (control.kind === "checkbox") Object.assign(inputs[0], { checked: Boolean(value) });
      else for (const input of inputs) showValue(input, value);
    }
    reset.hidden = !overrides(settings).length && settings.thinking === null;
  }

  const more = make("details", {}, make("summary", {}, "More sampling"), groups.more.element);
  const all = make("details.panel", {}, make("summary", {}, "Settings"), groups.basic.element, more, reset);
  return { elements: [groups.pictures.element, all], draw };
}
