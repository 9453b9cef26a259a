// Side by side: choosing the second model, and two answers with the vote between them.

import { button, make, Region, setChildren, setText } from "../kit/elements.js";
import { answerView } from "./answer-view.js";
import { answersWith } from "./tree.js";
import { pickSide, sealOf } from "./votes.js";

/** @import { Versions } from "./log.js" */
/** @import { Context } from "./main.js" */
/** @import { Message } from "./tree.js" */

const PICKS = /** @type {const} */ ([
  ["a", "A is better"],
  ["b", "B is better"],
  ["tie", "Tie"],
  ["neither", "Neither"],
]);
/** @type {Versions} */
const NO_VERSIONS = { position: [], draw: () => false };

/** Whether the open conversation compares the owner's two models, unnamed. @param {Context} context */
export function hidesNames({ setup, session }) {
  const { model, rival } = session.conversation.settings;
  const { blind, compare } = setup.voting;
  return Boolean(blind && rival && compare.includes(model) && compare.includes(rival));
}

/** The switch, and the picker of the second model. @param {Context} context */
export function rivalPicker(context) {
  const { setup, session } = context;
  const picker = new Region("select", { ariaLabel: "Second model" });
  const unnamed = make("span.unnamed", {}, "Blind test");
  const toggle = button("Side by side", () => {
    const { choices, name } = context.model;
    const other = [...setup.voting.compare, ...choices.map(([, each]) => each)].find((each) => each !== name);
    return choose(session.conversation.settings.rival ? "" : other);
  });
  picker.element.onchange = ({ target }) => target instanceof HTMLSelectElement && choose(target.value);

  /** Steering fits only one of the two, so it ends. */
  function choose(rival = "") {
    const { name } = context.model;
    return session.change(({ settings }) => {
      const model = rival === name ? settings.rival : name; // the two change sides
      Object.assign(settings, { model, rival, adaptation: null });
    });
  }

  function draw() {
    const { id, settings } = session.conversation;
    const { choices } = context.model;
    const rival = settings.rival ?? "";
    toggle.hidden = choices.length < 2 && !rival;
    toggle.ariaPressed = `${Boolean(rival)}`;
    unnamed.hidden = !hidesNames(context);
    picker.element.hidden = !rival || hidesNames(context);
    picker.show([id, choices, rival], () => [
      !choices.some(([, name]) => name === rival) && new Option(rival, rival, false, true),
      choices.map(([label, name]) => new Option(label, name, false, name === rival)),
    ]);
  }
  return { elements: [unnamed, picker.element, toggle], draw };
}

/** @param {Context} context */
export function pairView(context) {
  const { session } = context;
  const views = [sideView(context, "A"), sideView(context, "B")];
  const picks = new Region("div.actions.picks", { role: "group", ariaLabel: "Which answer is better?" });
  const columns = make(
    "div.sides",
    {},
    views.map((view) => view.element),
  );
  const element = make("section.pair", { ariaLabel: "Two answers" }, columns, picks.element);

  /** @param {Message} onView the side that the conversation goes on from @param {Versions} versions */
  function draw(onView, versions) {
    const sides = answersWith(session.conversation, onView.id);
    for (const [side, answer] of sides.entries()) views[side]?.draw(answer, answer === onView);
    const shown = [versions.position, session.writing, sides.map(({ state, pick, model }) => [state, pick, model])];
    picks.show(shown, () => [versions.draw(), session.writing !== onView.pair && pickButtons(context, onView.id)]);
  }
  return { element, draw };
}

/** @param {Context} context @param {string} letter */
function sideView(context, letter) {
  const { session, actions } = context;
  const title = make("h3");
  const goOn = new Region("span.go-on");
  const heading = make("header", {}, title, goOn.element);
  const element = make("div.side", { role: "group", ariaLabel: `Answer ${letter}` });
  let view = answerView(context);
  let author = "";

  /** @param {Message} answer @param {boolean} isOnView */
  function draw(answer, isOnView) {
    const { id, model = "", pair, content } = answer;
    // A view draws a finished answer once, and the vote brings more of it.
    if (model !== author) [view, author] = [answerView(context), model];
    setChildren(element, [heading, view.element]);
    setText(title, [letter, model].filter(Boolean).join(": "));
    const isWriting = session.writing === pair;
    element.classList.toggle("on-view", isOnView && !isWriting);
    const options = { disabled: Boolean(session.writing), title: "This is no vote, and sends nothing" };
    const switchTo = () => button("Go on from here", () => actions.showBranch(id), options);
    const label = () => (isOnView ? make("small", {}, "The chat goes on from here") : content && switchTo());
    goOn.show([isOnView, session.writing], () => !isWriting && label());
    view.draw(answer, NO_VERSIONS);
  }
  return { element, draw };
}

/** @param {Context} context @param {string} id of either side */
function pickButtons(context, id) {
  const { session, actions } = context;
  const sides = answersWith(session.conversation, id);
  const pick = actions.action((/** @type {(typeof PICKS)[number][0]} */ choice) => pickSide(context, id, choice));
  const disabled = Boolean(session.writing);
  if (sides.length === 2 && sides.every(({ state = "finished" }) => state === "finished")) {
    const isPicked = (/** @type {string} */ choice) => `${sides[0].pick === choice}`;
    return PICKS.map(([choice, label]) =>
      button(label, () => pick(choice), { disabled, ariaPressed: isPicked(choice) }),
    );
  }
  const canName = sealOf(sides) && !sides[0].model;
  return [
    make("small", {}, "A vote needs two whole answers."),
    canName && button("Show the names", () => pick("neither"), { disabled }),
  ];
}
