// Changes to a transcript's segments. Nothing is changed in place, so an earlier list of segments is an undo step.
// A segment is as in verbose_json, with its own `words`, each of which holds the space before it.

const UNSPACED = "\\u0e00-\\u109f\\u1780-\\u17ff\\u3000-\\u30ff\\u3400-\\u9fff\\uff00-\\uffef"; // as in subtitles.py
const WORD = new RegExp(`\\s*(?:[${UNSPACED}]|[^\\s${UNSPACED}]+)`, "gu");
const NEEDS_NO_SPACE = new RegExp(`^[${UNSPACED}]{2}$`, "u");

export function tidy(text) {
  return text.replace(/\s+/g, " ").trim();
}

/** Words that spell the segment's text. Where the model gave none, their times are estimates. */
export function wordsOf(segment) {
  if (spelling(segment.words) === segment.text) return segment.words;
  return spread(` ${segment.text}`, segment);
}

/** Words that are unchanged at either end keep their times. The new ones share the time of those that they replace. */
export function withText(segment, typed) {
  const text = tidy(typed);
  if (text === segment.text) return segment;
  const before = wordsOf(segment).flatMap((word) => spread(word.word, word));
  const after = ` ${text}`.match(WORD) ?? [];
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head].word === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail).word === after.at(-1 - tail)) tail++;

  const removed = before.slice(head, before.length - tail);
  const added = after.slice(head, after.length - tail);
  const start = removed[0]?.start ?? before[head - 1]?.end ?? segment.start;
  const end = removed.at(-1)?.end ?? before[head]?.start ?? segment.end;
  const middle =
    added.length === removed.length
      ? removed.map((old, at) => (old.word === added[at] ? old : { ...old, word: added[at], probability: 1 }))
      : spread(added.join(""), { start, end: Math.max(start, end) });
  const words = [...before.slice(0, head), ...middle, ...before.slice(before.length - tail)];
  return { ...segment, text, words, tokens: [] };
}

export function withTimes(segment, start, end) {
  if (end <= start) throw new Error("A line must end after it starts.");
  const length = segment.end - segment.start;
  if (!length) return { ...segment, start, end, words: [] };
  const moved = (time) => Math.min(end, Math.max(start, start + ((time - segment.start) * (end - start)) / length));
  const words = segment.words.map((word) => ({ ...word, start: moved(word.start), end: moved(word.end) }));
  return { ...segment, start, end, words };
}

/** The two segments before and after a character of the text. */
export function split(segment, offset) {
  const head = tidy(segment.text.slice(0, offset));
  const tail = tidy(segment.text.slice(offset));
  if (!head || !tail) throw new Error("Click in the line where it should be split, and then press Split.");
  const parted = withText(segment, `${head} ${tail}`);
  const words = wordsOf(parted).flatMap((word) => spread(word.word, word));
  const count = head.match(WORD).length;
  const first = { ...segment, text: head, words: words.slice(0, count), end: words[count - 1].end, tokens: [] };
  const second = { ...segment, text: tail, words: words.slice(count), start: words[count].start, tokens: [] };
  return [first, { ...second, new_speaker: false }];
}

export function merged(first, second) {
  const space = NEEDS_NO_SPACE.test(first.text.at(-1) + second.text[0]) ? "" : " ";
  const [opening, ...rest] = wordsOf(second);
  const words = [...wordsOf(first), { ...opening, word: space + opening.word.trimStart() }, ...rest];
  return { ...first, text: spelling(words), words, end: Math.max(first.end, second.end), tokens: [] };
}

/** With `new_speaker` set by the names. Where there are no names, it stays as the model gave it. */
export function withTurns(segments) {
  return segments.map((segment, index) => {
    const before = segments[index - 1] ?? segment;
    if (!segment.speaker && !before.speaker) return segment;
    const isTurn = segment.speaker !== before.speaker;
    return isTurn === segment.new_speaker ? segment : { ...segment, new_speaker: isTurn };
  });
}

export function speakersOf(segments) {
  return [...new Set(segments.map((segment) => segment.speaker).filter(Boolean))];
}

function spelling(words) {
  return words
    .map(({ word }) => word)
    .join("")
    .trim();
}

/** The words of `text`, with the time from `start` to `end` shared out by letters. */
function spread(text, { start, end, probability = 1 }) {
  const timeAt = (offset) => start + (end - start) * (offset / text.length);
  return Array.from(text.matchAll(WORD), ({ 0: word, index }) => ({
    word,
    start: timeAt(index),
    end: timeAt(index + word.length),
    probability,
  }));
}
