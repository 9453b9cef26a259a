// Casting a vote: a pick between two sides, or a thumb and a comment on one answer.

import { answersWith, branch, showBranch } from "./tree.js";

/** @import { Context } from "./main.js" */
/** @import { Ballot, SavedMessage } from "./records.js" */
/** @import { Conversation, Fields, Message } from "./tree.js" */

let lastVote = Promise.resolve(); // the server counts the vote that reaches it last, so none may overtake another

/** The server's word that it wrote these answers. The side that ended last has it. @param {Message[]} answers */
export function sealOf(answers) {
  return answers.find(({ seal }) => seal)?.seal;
}

/** Go on from the side that is picked, and learn the names. @param {Context} context @param {string} id of either side @param {SavedMessage["pick"]} pick */
export async function pickSide(context, id, pick) {
  const { setup, session } = context;
  const winner = answersWith(session.conversation, id)[["a", "b"].indexOf(pick)];
  const voted = inTurn(context, id, async (conversation, sides) => {
    const needsServer = sealOf(sides) && (setup.voting.disclosure || !sides[0].model);
    const withheld = needsServer ? await cast(context, conversation, sides, { choice: pick }) : [];
    return sides.map((_, side) => ({ ...withheld[side], pick }));
  });
  const isElsewhere = winner && !branch(session.conversation).includes(winner);
  await Promise.all([voted, isElsewhere && session.change((each) => showBranch(each, winner.id))]);
}

/** @param {Context} context @param {string} id of the answer @param {Pick<Fields, "thumb" | "comment">} change */
export function rate(context, id, change) {
  return inTurn(context, id, async (conversation, answers) => {
    const side = answers.findIndex((answer) => answer.id === id);
    const { thumb = "", comment = "" } = { ...answers[side], ...change };
    await cast(context, conversation, answers, { side, choice: thumb, comment });
    return answers.map((answer) => (answer.id === id ? { thumb, comment } : {}));
  });
}

/**
 * Run `vote` on an answer or its pair once earlier votes have ended, and save the fields that it returns for each.
 * @param {Context} context @param {string} id
 * @param {(conversation: Conversation, answers: Message[]) => Promise<Fields[]>} vote
 */
function inTurn({ library, session }, id, vote) {
  const conversationId = session.conversation.id;
  async function run() {
    const conversation = library.conversations.get(conversationId);
    const changes = conversation ? await vote(conversation, answersWith(conversation, id)) : [];
    await library.change(conversationId, (stored) => {
      for (const [side, answer] of answersWith(stored, id).entries()) Object.assign(answer, changes[side]);
    });
  }
  lastVote = lastVote.then(run, run);
  return lastVote;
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
