// The message box, with its attachments and buttons.

import { button, filePicker, iconButton, make, progressBar, Region, setChildren, setText } from "../kit/elements.js";
import { Microphone } from "../kit/microphone.js";
import { isPhotograph, thumbnail } from "./attachment-view.js";
import { photograph } from "./camera.js";
import { talkView } from "./talk/view.js";
import { branch } from "./tree.js";

/** @import { DraftFile } from "./draft.js" */
/** @import { Context } from "./main.js" */

// Characters past which pasted text is attached as a document. That is about all that a default context holds.
const LONG_PASTE = 12_000;
const touchScreen = matchMedia("(pointer: coarse)");

/** @param {Context} context */
export function composerView(context) {
  const { setup, session, draft, library, actions } = context;
  const box = make("textarea", { rows: 1, ariaLabel: "Message", dir: "auto" });
  const files = make("ul.files");
  const picker = filePicker({ multiple: true }, actions.attach);
  const attach = iconButton("attach", "Attach files", () => picker.click());
  const camera = setup.tab === "vision" && iconButton("camera", "Use the camera", actions.action(takePicture));
  const dictation = dictationView(context);
  const talk = talkView(context);
  const summarise = button("Summarise", actions.summarise);
  const send = make("button.labelled.send", { type: "button" });
  const bar = make(
    "div.actions",
    {},
    attach,
    camera,
    setup.dictation && dictation.button,
    talk.button,
    summarise,
    send,
    picker,
  );
  const element = make("div.composer", {}, talk.element, files, box, dictation.status, bar);
  /** @type {WeakMap<DraftFile, ReturnType<typeof chipView>>} */
  const chips = new WeakMap();

  // The second click of a double click would land on what the button has just become.
  send.onclick = ({ detail: clicks }) => clicks < 2 && (session.writing ? actions.stop() : actions.send());
  box.oninput = () => draft.write(box.value);
  box.onkeydown = (event) => {
    // An input method's Enter only confirms a word, and a phone's keyboard has no other way to start a line.
    const isComposing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || isComposing || touchScreen.matches) return;
    event.preventDefault();
    actions.send();
  };
  box.onpaste = (event) => {
    const pasted = event.clipboardData && !context.model.completes ? pastedFiles(event.clipboardData) : [];
    if (!pasted.length) return;
    event.preventDefault();
    actions.attach(pasted);
  };
  // When the tab comes into view, unless the visitor is typing or using the keyboard elsewhere.
  new IntersectionObserver(() => document.querySelector(":focus-visible") || focus()).observe(box);

  async function takePicture() {
    const jpeg = await photograph(element);
    if (jpeg) await actions.attach([new File([jpeg], "Camera.jpg")]);
  }

  /** Not on a touch screen, whose keyboard would cover the answer. */
  function focus() {
    if (!touchScreen.matches) box.focus({ preventScroll: true });
  }

  /** @param {DraftFile} file */
  function remove(file) {
    draft.remove(file);
    focus();
  }

  /** @param {DraftFile} file */
  function chip(file) {
    const view = chips.get(file) ?? chipView(file, remove);
    chips.set(file, view);
    view.draw();
    return view.element;
  }

  function draw() {
    const { completes, placeholder, can_read: canRead } = context.model;
    if (box.value !== draft.text) box.value = draft.text;
    fitToText(box);
    box.placeholder = placeholder;
    setChildren(files, draft.files.map(chip));
    const lastSent = branch(session.conversation).findLast(({ attachments }) => attachments.length)?.attachments ?? [];
    const latest = draft.files.length ? draft.attachments : lastSent.map(library.attachment);
    summarise.hidden = !canRead || !latest.length || latest.some(isPhotograph) || Boolean(session.writing);
    attach.hidden = completes;
    talk.draw();
    setText(send, session.writing ? "Stop" : completes ? "Continue" : "Send");
  }
  return { element, draw, focus };
}

/** @param {HTMLTextAreaElement} box */
function fitToText(box) {
  if (box.dataset.length === `${box.value.length}`) return;
  box.dataset.length = `${box.value.length}`;
  box.style.height = "";
  if (box.scrollHeight > box.clientHeight) box.style.height = `${box.scrollHeight}px`;
}

/** @param {DataTransfer} clipboard */
function pastedFiles(clipboard) {
  const text = clipboard.getData("text/plain");
  const isFormattedText = text && clipboard.types.includes("text/html"); // office programs add a picture of it
  if (clipboard.files.length && !isFormattedText) return [...clipboard.files];
  return text.length > LONG_PASTE ? [new File([text], "Pasted text")] : [];
}

/** @param {DraftFile} file @param {(file: DraftFile) => void} remove */
function chipView(file, remove) {
  const state = new Region("div.state");
  function draw() {
    const { name, attachment, progress, isReady } = file;
    const note = attachment?.notice || (isReady && "Ready for your question");
    state.show([Boolean(attachment), progress, note], () => [
      attachment?.picture && thumbnail(attachment),
      make("div", {}, make("span.name", {}, name), progress ? progressBar(progress) : note && make("small", {}, note)),
    ]);
  }
  const close = iconButton("close", `Remove ${file.name}`, () => remove(file));
  return { element: make("li", {}, state.element, close), draw };
}

/** @param {Context} context */
function dictationView({ client, draft, actions }) {
  const status = make("div");
  const toggle = iconButton("microphone", "Dictate", actions.action(dictate), { ariaPressed: "false" });
  /** @type {Promise<Microphone> | null} */
  let opening = null;

  async function dictate() {
    if (opening) return (await opening).close();
    try {
      opening = Microphone.open();
      const microphone = await opening;
      toggle.ariaPressed = "true";
      status.replaceChildren(progressBar({ stage: "Listening until you press the microphone again" }));
      await microphone.closed;
      toggle.ariaPressed = "false";
      status.replaceChildren(progressBar({ stage: "Transcribing" }));
      const heard = await client.call("dictate", { file: await client.upload(microphone.take()) });
      draft.write([draft.text, heard].filter(Boolean).join(" "));
    } finally {
      opening = null;
      status.replaceChildren();
    }
  }
  return { button: toggle, status };
}
