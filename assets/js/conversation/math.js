// LaTeX in an answer, typeset by the KaTeX that Gradio serves. It is fetched when the first formula appears.

import { make } from "./elements.js";
import { serverUrl } from "./server.js";

const MAX_SIZE_EM = 20; // of a rule or a space that a formula asks for

let loading;

async function load() {
  const { script, styles } = JSON.parse(props.setup).katex;
  document.head.append(make("link", { rel: "stylesheet", href: serverUrl(styles) }));
  const module = await import(serverUrl(script));
  return module.default;
}

/** Replace an element's LaTeX by the formula. If that has a fault, or KaTeX cannot be fetched, the LaTeX stays. */
export async function typeset(element) {
  const options = { displayMode: element.classList.contains("display"), maxSize: MAX_SIZE_EM, strict: false };
  try {
    const katex = await (loading ??= load());
    element.innerHTML = katex.renderToString(element.textContent, options);
  } catch (error) {
    element.title = error.message;
  }
}
