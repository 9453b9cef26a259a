// The messages of the branch on view, or the examples while there are none.

import { button, iconButton, keepingFocus, make, Region, setChildren } from "../kit/elements.js";
import { answerView } from "./answer-view.js";
import { pairView } from "./comparison.js";
import { questionView } from "./question-view.js";
import { branch, isPreferred } from "./tree.js";

/** @import { Context } from "./main.js" */
/** @import { Message } from "./tree.js" */

const NEAR_END = 60; // pixels from the end within which the view follows a growing answer

/** @param {Context} context */
export function logView(context) {
  const { session, draft, actions } = context;
  const element = make("div.log", { role: "log", ariaLabel: "Messages", tabIndex: 0 });
  const welcome = new Region("div.welcome");
  const undone = new Region("div.undone");
  /** @type {Map<string, ReturnType<typeof questionView>>} */
  let views = new Map();
  let shown = { id: "", writing: session.writing };
  let isFollowing = true;

  const follow = () => isFollowing && element.scrollTo({ top: element.scrollHeight });
  element.onscroll = () => (isFollowing = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END);
  element.addEventListener("load", follow, { capture: true }); // a picture that loads pushes the end down

  function draw() {
    const { conversation, writing } = session;
    // Two conversations may use the same ids for their messages.
    const keyOf = (/** @type {Message} */ message) => `${conversation.id}/${message.pair || message.id}`;
    const onView = branch(conversation);
    // A question that is being edited stays on the page, even when its branch does not.
    const editing = conversation.messages.filter((each) => draft.edits[keyOf(each)] !== undefined);
    const children = Map.groupBy(conversation.messages, (message) => message.parent);
    const earlier = views;
    views = new Map();
    for (const message of new Set([...onView, ...editing])) {
      const key = keyOf(message);
      const makeView = message.role === "user" ? questionView : message.pair ? pairView : answerView;
      const view = earlier.get(key) ?? makeView(context, message, key);
      view.element.dataset.id = message.id;
      view.draw(message, versionsOf(message, children.get(message.parent)?.filter(isPreferred) ?? [], context));
      views.set(key, view);
    }

    const next = children.get(conversation.leaf)?.findLast(isPreferred);
    undone.show(next?.id, () => next && button("Bring back what was undone", () => actions.showBranch(next.id)));
    welcome.show(context.model.welcome, () => drawWelcome(context));
    const elements = [...(views.size ? views.values() : [welcome]), undone].map((view) => view.element);
    setChildren(element, elements);
    element.classList.toggle("completion", context.model.completes);
    isFollowing ||= conversation.id !== shown.id || Boolean(writing && writing !== shown.writing);
    shown = { id: conversation.id, writing };
    if (views.size) follow();
  }
  return { element, draw: () => keepingFocus(element, draw) };
}

/** @param {Context} context */
function drawWelcome({ setup, model, actions }) {
  const examples = setup.examples.map(({ text, thumbnail }, index) => {
    const picture = thumbnail && make("img", { src: thumbnail, alt: "" });
    return make("button.example", { type: "button", onclick: () => actions.askExample(index) }, picture, text);
  });
  return [make("p", {}, model.welcome), !model.completes && make("div.examples", {}, examples)];
}

/** @typedef {ReturnType<typeof versionsOf>} Versions */

/**
 * The arrows between a message and its edits or retries.
 * @param {Message} message @param {Message[]} siblings @param {Context} context
 */
function versionsOf(message, siblings, { session, actions }) {
  const index = siblings.findIndex(({ id, pair }) => (message.pair ? pair === message.pair : id === message.id));
  /** @param {"previous" | "next"} icon @param {string} label @param {Message} target */
  const arrow = (icon, label, target) =>
    iconButton(icon, label, () => actions.showBranch(target.id), { disabled: Boolean(session.writing) || !target });
  const draw = () =>
    siblings.length > 1 && [
      arrow("previous", "Previous version", siblings[index - 1]),
      make("span.version", {}, `${index + 1} / ${siblings.length}`),
      arrow("next", "Next version", siblings[index + 1]),
    ];
  return { position: [index, siblings.length], draw };
}
