// Finding a quote among pieces of text: the boxes on a page, the cues of a recording, or the nodes of an answer.
// Only letters and digits are compared, since a reader joins broken words, adds a table's bars and raises digits.

const MIN_FOUND = 0.5; // the share of a quote's letters that must be found
const REACH = 200; // letters beyond its own length over which the parts of a quote may lie apart

/** @typedef {{ start: number, end: number }} Span counted in letters */
/** @typedef {{ index: number, from: number, to: number }} Covered a piece, and the fractions of it that are meant */

/** @param {string} text */
function lettersOf(text) {
  return text.normalize("NFKD").replace(/[^\p{L}\p{N}]/gu, "");
}

/** Whether the pieces hold all of the quote, in its order. @param {string[]} pieces @param {string} quote */
export function holds(pieces, quote) {
  return lettersOf(pieces.join("")).includes(lettersOf(quote));
}

/**
 * The pieces that a quote covers, in their order. There are none if most of it is missing.
 * @param {string[]} pieces @param {string} quote @param {string} before the text before it, which tells repeats apart
 * @returns {Covered[]}
 */
export function covered(pieces, quote, before = "") {
  const letters = pieces.map(lettersOf);
  const words = quote.split(/\s+/).map(lettersOf).filter(Boolean);
  const wanted = words.join("").length;
  const found = spansOf(letters.join(""), words, lettersOf(before).length);
  const [longest] = found.toSorted((first, second) => lengthOf(second) - lengthOf(first));
  const spans = found.filter(({ start }) => Math.abs(start - longest.start) < wanted + REACH);
  if (spans.reduce((sum, span) => sum + lengthOf(span), 0) < MIN_FOUND * wanted) return [];

  let offset = 0;
  return letters.flatMap(({ length }, index) => {
    const first = offset;
    offset += length;
    const inside = spans.filter(({ start, end }) => length && start < offset && end > first);
    if (!inside.length) return [];
    const from = Math.min(...inside.map(({ start }) => start - first)) / length;
    const to = Math.max(...inside.map(({ end }) => end - first)) / length;
    return { index, from: Math.max(0, from), to: Math.min(1, to) };
  });
}

/** @param {Span} span */
function lengthOf({ start, end }) {
  return end - start;
}

/**
 * Words that do not stand together are looked for in halves. Of several places, the one nearest to `expected` is taken.
 * @param {string} letters @param {string[]} words @param {number} expected @returns {Span[]}
 */
function spansOf(letters, words, expected) {
  const sought = words.join("");
  const places = [letters.lastIndexOf(sought, expected), letters.indexOf(sought, expected)].filter((at) => at >= 0);
  const [start] = places.sort((first, second) => Math.abs(first - expected) - Math.abs(second - expected));
  if (sought && places.length) return [{ start, end: start + sought.length }];
  if (words.length < 2) return [];
  const head = words.slice(0, words.length / 2);
  const tail = words.slice(head.length);
  return [...spansOf(letters, head, expected), ...spansOf(letters, tail, expected + head.join("").length)];
}
