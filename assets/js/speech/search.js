/** @import { Lines, Tab } from "./main.js" */
/** @typedef {{ index: number, start: number, end: number }} Match a line, and offsets in its text */
import { part } from "../kit/elements.js";
import { tidy } from "./text.js";

const LETTER = "[\\p{L}\\p{N}\\p{M}]";

/** Find and replace, within lines and in either case. @param {Tab} tab @param {Lines} lines */
export function showSearch(tab, lines) {
  const form = part(tab.element, ".search");
  const toggle = part(tab.element, ".toggle-search");
  const [query, whole, replacement] = form.querySelectorAll("input");
  const [, one, all] = form.querySelectorAll("button");
  const count = part(form, "output", HTMLOutputElement);
  /** @type {Match[]} */
  let matches = [];
  let current = 0;
  let done = ""; // what Replace all did, until the next search

  function pattern() {
    const literal = query.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return new RegExp(whole.checked ? `(?<!${LETTER})${literal}(?!${LETTER})` : literal, "giu");
  }

  /** @param {Match} match @param {string[]} classes */
  function mark({ index, start, end }, classes) {
    let offset = 0;
    for (const node of lines.fieldOf(index).childNodes) {
      const length = node.textContent?.length ?? 0;
      if (node instanceof Element && offset < end && start < offset + length) node.classList.add(...classes);
      offset += length;
    }
  }

  function draw() {
    const wanted = !form.hidden && query.value && pattern();
    const matchesIn = (/** @type {string} */ text) => (wanted ? [...text.matchAll(wanted)] : []);
    matches = tab.editor.lines.flatMap(({ text }, index) =>
      matchesIn(text).map((found) => ({ index, start: found.index, end: found.index + found[0].length })),
    );
    if (current >= matches.length) current = 0;
    count.value = done || (matches.length ? `${current + 1} of ${matches.length}` : query.value && "Not found");
    one.disabled = all.disabled = !matches.length;
    for (const word of tab.element.querySelectorAll(".found")) word.classList.remove("found", "current");
    for (const match of matches) mark(match, match === matches[current] ? ["found", "current"] : ["found"]);
  }

  /** @param {number} number */
  function goTo(number) {
    current = number;
    done = "";
    draw();
    if (matches.length) lines.reveal(matches[current].index);
  }

  /** @param {Match[]} chosen */
  function replace(chosen) {
    const { editor } = tab;
    const byLine = Map.groupBy(chosen, ({ index }) => editor.lines[index]);
    editor.replace((line) => {
      const own = byLine.get(line);
      const ifChosen = (/** @type {string} */ found, /** @type {number} */ offset) =>
        own?.some(({ start }) => start === offset) ? replacement.value : found;
      return own && [{ ...line, text: tidy(line.text.replace(pattern(), ifChosen)) }];
    });
    editor.retime();
  }

  toggle.onclick = () => {
    form.hidden = !form.hidden;
    toggle.ariaExpanded = String(!form.hidden);
    query.focus();
    draw();
  };
  query.oninput = whole.onchange = () => goTo(0);
  form.onsubmit = (event) => {
    event.preventDefault();
    goTo(current + 1);
  };
  one.onclick = () => {
    const match = matches[current];
    replace([match]);
    const end = match.start + replacement.value.length; // past the replacement, which may itself match
    const next = matches.findIndex(
      ({ index, start }) => index > match.index || (index === match.index && start >= end),
    );
    goTo(Math.max(0, next));
  };
  all.onclick = () => {
    done = `${matches.length} replaced`;
    replace(matches);
  };
  tab.library.watch(draw);
}
