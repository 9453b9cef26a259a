// Where a passage lies in the files that the browser keeps.

import { clock } from "../speech/text.js";
import { covered } from "./matching.js";
import { branch } from "./tree.js";

/** @import { Context } from "./main.js" */
/** @import { SavedPassage } from "./records.js" */
/** @import { Message } from "./tree.js" */
/** @typedef {NonNullable<ReturnType<typeof placeOf>>} Place */

/** The files that an answer could use, in the order in which the server counts them. @param {Context} context @param {Message} answer */
export function filesBefore({ session, library }, answer) {
  return branch(session.conversation, answer.id).flatMap(({ attachments }) => attachments.map(library.attachment));
}

/** Null if the file is gone, or if the answer is from before passages had places. @param {Context} context @param {Message} answer @param {SavedPassage} passage */
export function placeOf(context, answer, { file, page, start, text, label, header }) {
  const attachment = filesBefore(context, answer)[file ?? -1];
  const pageText = attachment?.pages[page]?.text ?? "";
  // Python counts characters, and a script counts an emoji as two, so the text may begin later here.
  const at = pageText.indexOf(text, start);
  if (!text || at < 0) return null;
  const before = pageText.slice(0, at);
  const { cues = [], pages } = attachment;
  const earlier = cues.length ? pages.slice(0, page).map((each) => each.text) : [];
  const spoken = cues.map((cue) => cue.text);
  const heard = covered(spoken, text, earlier.join("") + before).map(({ index }) => cues[index]);
  const moment = heard.length ? { start: heard[0].start, end: heard[heard.length - 1].end } : null;
  return { attachment, page, before, text, header, moment, label: moment ? clock(moment.start) : label };
}

/** Such as "lease.pdf, page 3". @param {string} name @param {string} label */
export function citation(name, label) {
  return label ? `${name}, ${label}` : name;
}
