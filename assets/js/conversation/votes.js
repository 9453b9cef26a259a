// Casting a vote: a pick between two sides, or a thumb and a comment on one answer.

import { answersWith, branch, find, showBranch } from "./tree.js";

/** @import { Context } from "./main.js" */
/** @import { Ballot, SavedMessage } from "./records.js" */
/** @import { Conversation, Fields, Message } from "./tree.js" */
/** @typedef {Pick<Fields, "thumb" | "comment">} Rating */

/** The server's word that it wrote these answers. The side that ended last has it. @param {Message[]} answers */
export function sealOf(answers) {
  return answers.find(({ seal }) => seal)?.seal;
}

/** Go on from the side that is picked, and learn the names. @param {Context} context @param {Message[]} sides @param {SavedMessage["pick"]} pick */
export async function pickSide(context, sides, pick) {
  const { library, session } = context;
  const { conversation } = session;
  const winner = sides[["a", "b"].indexOf(pick)];
  if (winner && !branch(conversation).includes(winner)) await session.change((each) => showBranch(each, winner.id));
  const withheld = sealOf(sides) ? await cast(context, conversation, sides, { choice: pick }) : [];
  await library.change(conversation.id, (stored) => {
    for (const [side, { id }] of sides.entries()) Object.assign(find(stored, id) ?? {}, withheld[side], { pick });
  });
}

/** @param {Context} context @param {string} id of the answer @param {Rating} change */
export async function rate(context, id, change) {
  const { conversation } = context.session;
  const answers = answersWith(conversation, id);
  const side = answers.findIndex((answer) => answer.id === id);
  const { thumb = "", comment = "" } = { ...answers[side], ...change };
  await cast(context, conversation, answers, { side, choice: thumb, comment });
  await context.library.change(conversation.id, (stored) => Object.assign(find(stored, id) ?? {}, { thumb, comment }));
}

/**
 * Returns what the server withheld of each side. It is sent no text that it would not keep.
 * @param {Context} context @param {Conversation} conversation @param {Message[]} answers @param {Partial<Ballot>} vote
 * @returns {Promise<Fields[]>}
 */
function cast({ client, setup }, conversation, answers, vote) {
  const { disclosure } = setup.voting;
  const asked = branch(conversation, answers[0].parent);
  const isKept = disclosure && !asked.some(({ attachments }) => attachments.length);
  const turns = isKept ? asked.map(({ role, content }) => ({ role, content })) : [];
  const texts = isKept ? answers.map(({ content }) => content) : [];
  return client.call("vote", { ballot: { ...vote, seal: sealOf(answers), disclosure, turns, answers: texts } });
}
