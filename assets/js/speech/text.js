/** @import { SavedSegment } from "./records.js" */

/** @param {string} text */
export function tidy(text) {
  return text.replace(/\s+/g, " ").trim();
}

/** False for typed words, until the server has timed them. @param {SavedSegment} line */
export function isTimed({ words, text }) {
  return tidy(words.map(({ word }) => word).join("")) === text;
}

/** @param {SavedSegment[]} lines */
export function speakersOf(lines) {
  return [...new Set(lines.flatMap(({ speaker }) => speaker ?? []))];
}

/** Such as 1:05, 1:02:05, or with two decimals 1:05.25. @param {number} time */
export function clock(time, decimals = 0) {
  const rounded = decimals ? Number(time.toFixed(decimals)) : Math.floor(time);
  const hours = Math.floor(rounded / 3600);
  const minutes = Math.floor(rounded / 60) % 60;
  const seconds = (rounded % 60).toFixed(decimals).replace(/^\d\b/, "0$&");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${seconds}` : `${minutes}:${seconds}`;
}
