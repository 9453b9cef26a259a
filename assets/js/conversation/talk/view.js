// The Talk button, and the bar that shows what a spoken conversation is doing.

import { button, make, setText, tell } from "../../kit/elements.js";
import { Talk } from "./talk.js";

/** @import { Context } from "../main.js" */

const PHASES = {
  opening: "Opening the microphone",
  listening: "Listening",
  thinking: "Thinking",
  speaking: "Speaking",
};
const HOLD_KEYS = [" ", "Enter"];

/** @param {Context} context */
export function talkView(context) {
  const { setup, session, actions } = context;
  /** @type {Talk | null} */
  let talk = null;
  const toggle = button("Talk", () => (talk ? talk.end() : start()), { title: "A spoken conversation" });
  const phase = make("strong", { role: "status" });
  const heard = make("span.heard", { dir: "auto" });
  const problem = make("p.notice", { role: "alert" });
  const pushToTalk = make("input", { type: "checkbox", onchange: () => talk?.setHandsFree(!pushToTalk.checked) });
  const hold = make("button.labelled.hold", { type: "button", ariaPressed: "false" }, "Hold to speak");
  const again = button("Send it again", () => talk?.refused && talk.send(talk.refused));
  const choice = make("label", {}, pushToTalk, "Push to talk");
  const element = make("div.talking", {}, make("p.phase", {}, phase, heard), hold, choice, problem, again);

  const start = actions.action(async () => {
    talk = new Talk(context, draw);
    draw();
    await talk
      .run(() => !pushToTalk.checked)
      .finally(() => {
        talk = null;
        setHeld(false);
      });
  });

  /** @param {boolean} isHeld */
  function setHeld(isHeld) {
    if (hold.ariaPressed !== `${isHeld}`) isHeld ? talk?.press() : talk?.letGo();
    hold.ariaPressed = `${isHeld}`;
    draw();
  }

  hold.onpointerdown = ({ pointerId }) => {
    hold.setPointerCapture(pointerId);
    setHeld(true);
  };
  hold.addEventListener("keydown", ({ key }) => HOLD_KEYS.includes(key) && setHeld(true));
  for (const ending of ["lostpointercapture", "keyup", "blur"]) hold.addEventListener(ending, () => setHeld(false));
  hold.oncontextmenu = (event) => event.preventDefault(); // a long press on a phone

  function draw() {
    toggle.hidden = !setup.talk || context.model.completes || Boolean(session.conversation.settings.rival);
    if (toggle.hidden) talk?.end();
    setText(toggle, talk ? "End talk" : "Talk");
    element.hidden = !talk;
    if (!talk) return;
    const isIdle = talk.phase === "listening" && pushToTalk.checked && hold.ariaPressed === "false";
    element.dataset.phase = isIdle ? "ready" : talk.phase;
    setText(phase, isIdle ? "Ready" : PHASES[talk.phase]);
    setText(heard, talk.heard);
    tell(problem, talk.problem);
    again.hidden = !talk.refused;
    hold.hidden = !pushToTalk.checked;
  }
  return { button: toggle, element, draw };
}
