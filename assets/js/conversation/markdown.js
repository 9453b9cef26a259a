// An answer's text, from the HTML that the server made of it.

import { serverUrl } from "../kit/client.js";
import { copyButton, make } from "../kit/elements.js";

/** @import { Setup } from "./records.js" */

const MAX_SIZE_EM = 20; // of a rule or a space that a formula asks for
const katexStyles = make("link", { rel: "stylesheet" });

/** @param {Setup} setup */
export function bodyView(setup) {
  const element = make("div.body", { dir: "auto" });
  /** The HTML of each child. @type {string[]} */
  let sources = [];
  let shown = "";

  /** @param {string} text @param {string} [html] with none, the text is shown as it stands */
  function draw(text, html) {
    if (shown === (html ?? text)) return;
    shown = html ?? text;
    element.classList.toggle("typed", html === undefined);
    const blocks = [...make("template", { innerHTML: html ?? "" }).content.children];
    // Only the blocks that changed are replaced, which keeps a selection in place.
    const firstChanged = blocks.findIndex((block, index) => block.outerHTML !== sources[index]);
    const kept = firstChanged < 0 ? blocks.length : firstChanged;
    sources = blocks.map((block) => block.outerHTML);
    for (const stale of [...element.childNodes].slice(kept)) stale.remove();
    const added = make("div", {}, blocks.slice(kept));
    for (const link of added.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
    for (const code of added.querySelectorAll("pre > code"))
      code.after(copyButton("Copy the code", () => code.textContent));
    for (const formula of added.querySelectorAll(".math")) typeset(formula, setup);
    element.append(...(html === undefined ? [text] : added.children));
  }
  return { element, draw };
}

/**
 * Replace LaTeX by its formula, with the KaTeX that Gradio serves. If either is faulty, the LaTeX stays.
 * @param {Element} formula @param {Setup} setup
 */
async function typeset(formula, setup) {
  const options = { displayMode: formula.classList.contains("display"), maxSize: MAX_SIZE_EM, strict: false };
  if (!katexStyles.href) document.head.append(Object.assign(katexStyles, { href: serverUrl(setup.katex_styles) }));
  try {
    const { default: katex } = await import(serverUrl(setup.katex_script));
    formula.innerHTML = katex.renderToString(formula.textContent, options);
  } catch (error) {
    formula.setAttribute("title", `${error}`);
  }
}
