// An answer's tokens, shaded by how likely the model found each. A tap, or the arrow keys, show a token's rivals.

import { make } from "./elements.js";

// Probabilities below which a token is shaded as unsure, and as a long shot.
const UNSURE = 0.6;
const LONG_SHOT = 0.2;
const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

function percent(probability) {
  return `${Math.round(100 * probability)}%`;
}

function shade(probability) {
  if (probability < LONG_SHOT) return "long-shot";
  return probability < UNSURE ? "unsure" : "sure";
}

function describe({ text, probability, rivals }) {
  const odds = (piece, chance) => `${JSON.stringify(piece)} ${percent(chance)}`;
  return `${odds(text, probability)}. Most likely: ${rivals.map((rival) => odds(...rival)).join(", ")}`;
}

export function tokensView(tokens) {
  const caption = make("small.rivals", { role: "status" }, "Tap a token, or use the arrow keys, to see its rivals.");
  let selected = -1;
  const select = (index) => {
    if (!tokens[index]) return;
    spans[selected]?.classList.remove("selected");
    spans[index].classList.add("selected");
    caption.textContent = describe(tokens[index]);
    selected = index;
  };
  const spans = tokens.map((token, index) =>
    make(`span.${shade(token.probability)}`, { title: describe(token), onclick: () => select(index) }, token.text),
  );
  const onkeydown = ({ key }) => key in STEPS && select(selected + STEPS[key]);
  const legend = [
    make("span.sure", {}, `over ${percent(UNSURE)}`),
    make("span.unsure", {}, `over ${percent(LONG_SHOT)}`),
    make("span.long-shot", {}, "less"),
  ];
  const text = make("p", { tabIndex: 0, role: "group", ariaLabel: "Tokens by probability", onkeydown }, spans);
  return make("div.tokens", {}, text, make("small.legend", {}, "Probability:", legend), caption);
}
