// The lab's tab. Python runs an experiment and draws its findings (demos/lab/tab.py).

import { button, download, filePicker, make, messageOf, progressBar, reporting, tell } from "../kit/elements.js";
import { LabFiles } from "./files.js";
import { LabForm } from "./form.js";

/** @import { Frame, LabSetup, Offer, Opened } from "./records.js" */

const INTRODUCTION =
  "A model sees each token as a row of numbers. Put rows of your own in a prompt's {slots}, watch them pass through " +
  "the layers, find the heads behind an answer, or compare two models.";
const EMPTY = '<p class="placeholder">Press Run, or choose an example.</p>';
const NARROW = 800; // pixels, below which the findings lie under the form

/** @param {import("../kit/client.js").Block<Offer>} block */
export async function start({ element, setup: offer, client }) {
  const form = new LabForm(offer, { onEdit: edited, onCommit: () => run() });
  const files = new LabFiles(client);
  const error = make("p.notice.failed", { role: "alert", hidden: true });
  const hint = make("p.hint", { hidden: true });
  const status = make("div.status");
  const findings = make("div.findings", { id: "findings", innerHTML: EMPTY, onclick: clicked });
  const python = make("pre");
  const recipe = make("details.python", { hidden: true }, make("summary", {}, "Repeat it in Python"), python);
  const onHead = make("select", { ariaLabel: "A click on a head" });
  onHead.append(new Option("opens its attention", "attention"), new Option("ablates or restores it", "ablate"));
  const headChoice = make("label.on-head", { hidden: true }, "A click on a head", onHead);
  const share = button("Download HTML", () => download("findings.html", new Blob([report], { type: "text/html" })));
  const sweep = button("Sweep w", () => run({ sweep: true, reveal: true }));
  const stop = button("Stop", () => running?.abort(), { disabled: true });
  const opener = filePicker({}, reporting(error, open));
  const results = make("div.results", {}, hint, make("div.actions", {}, status, headChoice, share), findings, recipe);
  /** @type {AbortController | null} */
  let running = null;
  let report = "";

  /** A hint is about its example as it stands, and findings of another view or model would mislead. */
  function edited(/** @type {keyof LabSetup} */ name) {
    tell(hint, "");
    sweep.hidden = form.setup.view !== "answers";
    if (!["view", "model", "beside"].includes(name)) return;
    running?.abort();
    running = null;
    stop.disabled = true;
    status.replaceChildren();
    form.clearErrors();
    show({ html: EMPTY });
  }

  /** @param {Partial<LabSetup>} changes */
  function runWith(changes, { text = "", reveal = false } = {}) {
    form.show(changes);
    sweep.hidden = form.setup.view !== "answers";
    tell(hint, text);
    return run({ reveal });
  }

  async function run({ sweep = false, reveal = false } = {}) {
    running?.abort();
    const own = (running = new AbortController());
    const { signal } = own;
    form.clearErrors();
    tell(error, "");
    stop.disabled = false;
    findings.classList.add("stale");
    show({ progress: { stage: "Starting", fraction: null } });
    if (reveal && innerWidth < NARROW) results.scrollIntoView({ behavior: "smooth" });
    try {
      const values = { setup: form.setup, files: await files.uploaded(signal), sweep };
      for await (const frame of client.stream("run", values, { signal })) show(frame);
    } catch (cause) {
      if (!signal.aborted) tell(error, messageOf(cause));
    }
    if (running !== own) return;
    stop.disabled = true;
    status.replaceChildren(signal.aborted ? "Stopped" : "");
    await listModels().catch(() => {}); // a model that has just loaded can now tell its layers; the run told any error
  }

  /** @param {Frame} frame */
  function show(frame) {
    if (frame.progress) status.replaceChildren(progressBar(frame.progress));
    if (frame.error && !form.blame(frame.field ?? "", frame.error)) tell(error, frame.error);
    if (frame.html === undefined) return;
    findings.innerHTML = frame.html;
    findings.classList.remove("stale");
    // The last position is the one that answers, so a wide map starts there.
    for (const map of findings.querySelectorAll(".scrolls")) map.scrollLeft = map.scrollWidth;
    headChoice.hidden = !findings.querySelector("[data-plot=heads]");
    report = frame.report ?? "";
    share.hidden = !report;
    python.textContent = frame.python ?? "";
    recipe.hidden = !frame.python;
  }

  /** @param {MouseEvent} event */
  function clicked({ target }) {
    const source = target instanceof Element ? target.closest("[data-set], [data-steer]") : null;
    const steer = source?.getAttribute("data-steer");
    if (steer) document.dispatchEvent(new CustomEvent("quartet:steer", { detail: JSON.parse(steer) }));
    if (!source || steer) return;
    const { component, ...changes } = JSON.parse(source.getAttribute("data-set") ?? "");
    runWith(component ? changesFor(component) : changes);
  }

  /** For a click on a head, or on an MLP, which has no attention to open. @returns {Partial<LabSetup>} */
  function changesFor(/** @type {string} */ name) {
    if (onHead.value === "attention" && !name.startsWith("mlp")) return { view: "attention", head: name };
    const ablated = new Set(form.setup.ablate.split(/[\s,;]+/).filter(Boolean));
    if (!ablated.delete(name)) ablated.add(name);
    return { ablate: [...ablated].join(", ") };
  }

  async function save() {
    const text = await client.call("save", { setup: form.setup, files: await files.uploaded() });
    download("experiment.json", new Blob([text], { type: "application/json" }));
  }

  /** @param {File[]} chosen */
  async function open([file]) {
    /** @type {Opened} */
    const opened = await client.call("open", { path: await client.upload(file) });
    files.replace(opened.files);
    await runWith(opened.setup, { text: opened.hint });
  }

  async function listModels() {
    form.models = await client.call("models");
    form.show();
  }

  /** The examples were listed before any model had loaded, and one may since have proved to take no rows. */
  function onOffer(/** @type {LabSetup} */ setup) {
    return form.models.some(({ name }) => name === setup.model) ? setup : { ...setup, model: form.models[0].name };
  }

  const examples = offer.examples.map(({ label, hint, setup }) =>
    button(label, () => runWith(onOffer(setup), { text: hint, reveal: true })),
  );
  const primary = button("Run", () => run({ reveal: true }), { className: "primary" });
  const saving = [button("Save experiment", reporting(error, save)), button("Open experiment", () => opener.click())];
  const controls = [form.element, make("div.actions.running", {}, primary, sweep, stop), error, files.element];
  await listModels();
  form.show(onOffer(offer.first));
  show({ html: EMPTY });
  element.replaceChildren(
    make(
      "div.lab",
      {},
      make("p", {}, INTRODUCTION),
      make("div.actions.examples", {}, examples),
      make("div.controls", {}, controls, make("div.actions", {}, saving, opener)),
      results,
    ),
  );
}
