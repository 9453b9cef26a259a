// The messages of the branch on view, or the examples while there are none.

import { AnswerView } from "./answer-view.js";
import { Region, button, iconButton, keepingFocus, make, setChildren } from "./elements.js";
import { QuestionView } from "./question-view.js";

// Pixels from the end within which the view follows a growing answer.
const NEAR_END = 60;

export class Log {
  element = make("div.log", { role: "log", ariaLabel: "Messages", tabIndex: 0 });
  #context;
  #views = new Map(); // by message id
  #welcome = new Region("div.welcome");
  #undone = new Region("div.undone");
  #end = "";
  #following = true;

  constructor(context) {
    this.#context = context;
    const { element } = this;
    element.onscroll = () =>
      (this.#following = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END);
    // A picture that finishes loading pushes the end down.
    element.addEventListener("load", () => this.#follow(), { capture: true });
  }

  draw() {
    const { session, models, actions } = this.#context;
    const { conversation } = session;
    const messages = session.messages();
    const children = Map.groupBy(conversation.messages, (message) => message.parent);
    const undone = children.get(conversation.leaf)?.at(-1);
    this.element.classList.toggle("completion", models.completes);
    keepingFocus(this.element, () => {
      const views = messages.map((message) => this.#viewOf(message, children.get(message.parent)));
      this.#views = new Map(messages.map((message, index) => [message.id, views[index]]));
      this.#welcome.show(models.completes, () => this.#drawWelcome());
      this.#undone.show(
        undone?.id,
        () => undone && button("Bring back what was undone", () => actions.showBranch(undone.id)),
      );
      const shown = messages.length ? views : [this.#welcome];
      setChildren(
        this.element,
        [...shown, this.#undone].map(({ element }) => element),
      );
    });
    const end = `${conversation.id} ${session.writing}`;
    const isNewEnd = end !== this.#end && (session.writing || !this.#end.startsWith(conversation.id));
    this.#end = end;
    this.#following ||= Boolean(isNewEnd);
    if (messages.length) this.#follow();
  }

  #follow() {
    if (this.#following) this.element.scrollTop = this.element.scrollHeight;
  }

  #viewOf(message, siblings) {
    const { session, models, library, actions } = this.#context;
    const View = message.role === "user" ? QuestionView : AnswerView;
    const view = this.#views.get(message.id) ?? new View(message, actions);
    const busy = Boolean(session.writing);
    view.update(message, {
      versions: versions(message, siblings, { busy, show: actions.showBranch }),
      busy,
      writing: session.writing,
      isLast: message.id === session.conversation.leaf,
      completes: models.completes,
      canLook: models.canLook,
      attachment: (id) => library.attachments.get(id),
    });
    return view;
  }

  #drawWelcome() {
    const { setup, models, actions } = this.#context;
    if (models.completes) {
      return make(
        "p",
        {},
        "This is a base model: it continues a text, and does not answer questions. Start one below.",
      );
    }
    const example = ({ text, thumbnail }, index) => {
      const picture = thumbnail && make("img", { src: thumbnail, alt: "" });
      return make("button.example", { type: "button", onclick: () => actions.askExample(index) }, picture, text);
    };
    return [make("p", {}, setup.welcome), make("div.examples", {}, setup.examples.map(example))];
  }
}

/** The arrows between a message and its edits or retries. */
function versions(message, siblings, { busy, show }) {
  const index = siblings.findIndex((sibling) => sibling.id === message.id);
  const arrow = (icon, label, target) => iconButton(icon, label, () => show(target.id), { disabled: busy || !target });
  const draw = () => [
    arrow("previous", "Previous version", siblings[index - 1]),
    make("span.version", {}, `${index + 1} / ${siblings.length}`),
    arrow("next", "Next version", siblings[index + 1]),
  ];
  return { key: [index, siblings.length], draw: () => siblings.length > 1 && draw() };
}
