// The message box, with its attachments and buttons.

import { thumbnail } from "./attachment-view.js";
import { photograph, record } from "./capture.js";
import { Region, button, filePicker, iconButton, make, progressBar, setChildren } from "./elements.js";
import { isPhotograph } from "./subject.js";

// Characters past which pasted text is attached as a document. That is about all that a default context holds.
const LONG_PASTE = 12_000;

export class Composer {
  #context;
  #box;
  #files = make("ul.files");
  #chips = new WeakMap(); // by file of the draft
  #dictation = new Region();
  #recording = null;
  #buttons;

  constructor(context) {
    this.#context = context;
    const { setup, draft, actions } = context;
    this.#box = make("textarea", { rows: 1, ariaLabel: "Message", dir: "auto" });
    this.#box.oninput = () => draft.write(this.#box.value);
    this.#box.onkeydown = (event) => this.#press(event);
    this.#box.onpaste = (event) => this.#paste(event);
    const picker = filePicker({ multiple: true }, actions.attach);
    this.#buttons = {
      attach: iconButton("attach", "Attach files", () => picker.click()),
      camera: iconButton("camera", "Use the camera", () => actions.attempt(() => this.#photograph())),
      dictate: iconButton("microphone", "Dictate", () => actions.attempt(() => this.#dictate()), {
        ariaPressed: "false",
      }),
      summarise: button("Summarise", actions.summarise),
      send: button("Send", () => (context.session.writing ? actions.stop() : actions.send())),
    };
    this.#buttons.camera.hidden = setup.tab !== "vision";
    this.#buttons.dictate.hidden = !setup.dictation;
    this.#buttons.send.classList.add("send");
    const bar = make("div.actions", {}, Object.values(this.#buttons), picker);
    this.element = make("div.composer", {}, this.#files, this.#box, this.#dictation.element, bar);
  }

  focus() {
    this.#box.focus();
  }

  draw() {
    const { setup, draft, session, models } = this.#context;
    const { attach, summarise, send } = this.#buttons;
    if (this.#box.value !== draft.text) this.#box.value = draft.text;
    this.#fitBox();
    this.#box.placeholder = models.completes ? "Type a text for the model to continue" : setup.placeholder;
    setChildren(
      this.#files,
      draft.files.map((file) => this.#chip(file)),
    );

    const latest = draft.files.length
      ? draft.attachments
      : (session.messages().findLast((message) => message.attachments.length)?.attachments ?? []);
    const isDocument = (attachment) => !isPhotograph(attachment);
    summarise.hidden = !models.canRead || !latest.length || !latest.every(isDocument) || Boolean(session.writing);
    attach.hidden = models.completes;
    const sendLabel = models.completes ? "Continue" : "Send";
    const label = session.writing ? "Stop" : sendLabel;
    if (send.textContent !== label) send.textContent = label;
  }

  #fitBox() {
    const box = this.#box;
    if (box.dataset.length === String(box.value.length)) return;
    box.dataset.length = box.value.length;
    box.style.height = "";
    if (box.scrollHeight > box.clientHeight) box.style.height = `${box.scrollHeight}px`;
  }

  #chip(file) {
    if (!this.#chips.has(file)) {
      const state = new Region("div.state");
      const remove = iconButton("close", `Remove ${file.name}`, () => {
        this.#context.draft.remove(file);
        this.focus();
      });
      this.#chips.set(file, { state, element: make("li", {}, state.element, remove) });
    }
    const { state, element } = this.#chips.get(file);
    const { name, attachment, progress, isReady } = file;
    const note = attachment?.notice || (isReady && "Ready for your question");
    state.show([Boolean(attachment), progress, note], () => [
      attachment?.picture && thumbnail(attachment),
      make("div", {}, make("span.name", {}, name), progress ? progressBar(progress) : note && make("small", {}, note)),
    ]);
    return element;
  }

  #press(event) {
    // An input method's Enter only confirms a word, and a phone's keyboard has no other way to start a line.
    const isTouch = matchMedia("(pointer: coarse)").matches;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229 || isTouch) return;
    event.preventDefault();
    this.#context.actions.send();
  }

  #paste(event) {
    const { files, types } = event.clipboardData;
    const text = event.clipboardData.getData("text/plain");
    const isFormattedText = text && types.includes("text/html"); // office programs add a picture of it
    let pasted = isFormattedText ? [] : [...files];
    if (!pasted.length && text.length > LONG_PASTE) pasted = [new File([text], "Pasted text")];
    if (!pasted.length || this.#context.models.completes) return;
    event.preventDefault();
    this.#context.actions.attach(pasted);
  }

  async #photograph() {
    const jpeg = await photograph(this.element);
    if (jpeg) this.#context.actions.attach([new File([jpeg], "Camera.jpg")]);
  }

  async #dictate() {
    if (this.#recording) return this.#recording.stop();
    const { server, draft } = this.#context;
    const { dictate } = this.#buttons;
    const show = (stage) => this.#dictation.show(stage, () => stage && progressBar({ stage }));
    this.#recording = { stop() {} }; // until the microphone is open
    try {
      this.#recording = await record();
      dictate.ariaPressed = "true";
      show("Listening until you press the microphone again");
      const file = await this.#recording.recorded;
      dictate.ariaPressed = "false";
      show("Transcribing");
      const { text } = await server.result("dictate", {}, { file });
      if (!text) throw new Error("No speech was heard.");
      draft.write([draft.text, text].filter(Boolean).join(" "));
    } finally {
      this.#recording = null;
      show(null);
    }
  }
}
