// An answer's tokens, shaded by how likely the model found each. A tap, or the arrow keys, show a token's rivals.

import { make } from "../kit/elements.js";

/** @import { SavedToken } from "./records.js" */

// Probabilities below which a token is shaded as unsure, and as a long shot.
const UNSURE = 0.6;
const LONG_SHOT = 0.2;

/** @param {number} probability */
function percent(probability) {
  return `${Math.round(100 * probability)}%`;
}

/** @param {SavedToken} token */
function describe({ text, probability, rivals }) {
  const odds = (/** @type {[string, number]} */ [piece, chance]) => `${JSON.stringify(piece)} ${percent(chance)}`;
  return `${odds([text, probability])}. Most likely: ${rivals.map(odds).join(", ")}`;
}

/** @param {SavedToken[]} tokens */
export function tokensView(tokens) {
  const caption = make("small.rivals", { role: "status" }, "Tap a token, or use the arrow keys, to see its rivals.");
  let selected = -1;
  const select = (/** @type {number} */ index) => {
    if (!tokens[index]) return;
    spans[selected]?.classList.remove("selected");
    spans[index].classList.add("selected");
    caption.textContent = describe(tokens[index]);
    selected = index;
  };
  const spans = tokens.map((token, index) => {
    const shade = token.probability < LONG_SHOT ? "long-shot" : token.probability < UNSURE ? "unsure" : "sure";
    return make(`span.${shade}`, { title: describe(token), onclick: () => select(index) }, token.text);
  });
  const text = make("p", { tabIndex: 0, role: "group", ariaLabel: "Tokens by probability" }, spans);
  text.onkeydown = ({ key }) => {
    if (key === "ArrowLeft") select(selected - 1);
    if (key === "ArrowRight") select(selected + 1);
  };
  const legend = [
    make("span.sure", {}, `over ${percent(UNSURE)}`),
    make("span.unsure", {}, `over ${percent(LONG_SHOT)}`),
    make("span.long-shot", {}, "less"),
  ];
  return make("div.tokens", {}, text, make("small.legend", {}, "Probability:", legend), caption);
}
