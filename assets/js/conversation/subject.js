// Which model answers a question, and which messages and pictures it is given.

export function isPhotograph(attachment) {
  return Boolean(attachment.picture) && !attachment.mostly_text;
}

function hasPicture(message) {
  return message.attachments.some((attachment) => attachment.picture);
}

/** Whether a model should look at these attachments. Otherwise the chat model reads their text. */
export function needsLooking(attachments, models) {
  const pictures = attachments.filter((attachment) => attachment.picture);
  return models.canLook && (models.canRead ? pictures.some(isPhotograph) : pictures.length > 0);
}

export function detailOf(picture, settings) {
  return settings.detail === "auto" ? picture.detail : settings.detail;
}

/** An attachment as the server takes it: its pixels if it is looked at in some `detail`, or else its text. */
export function asSent(attachment, detail) {
  const { name, notice, picture, pages } = attachment;
  if (picture && detail) return { name, picture, detail };
  return { name, notice, pages: pages.map(({ label, text }) => ({ label, text })) };
}

/**
 * The request for an answer to `messages`, whose attachments are records, and what to note on that answer.
 * A small model that is given two pictures describes the first, so a new picture starts a new subject.
 */
export function plan(messages, settings, models, { closer }) {
  const newest = messages.findLastIndex(hasPicture);
  const latest = messages.findLast((message) => message.attachments.length)?.attachments ?? [];
  const comparing = settings.compare && latest.some((attachment) => attachment.picture);
  const considered = comparing ? messages.flatMap((message) => message.attachments) : latest;
  const looking = closer || needsLooking(considered, models);
  const isNewSubject = !settings.compare && (looking || messages.findIndex(hasPicture) < newest);
  const subject = messages.slice(isNewSubject ? Math.max(newest, 0) : 0);

  const detail = (picture) => looking && (closer ? "high" : detailOf(picture, settings));
  const isUsable = (attachment) => looking || !isPhotograph(attachment) || !models.canLook;
  const pictures = subject.flatMap((message) => message.attachments).filter((each) => each.picture && isUsable(each));
  if (pictures.some(isPhotograph) && !models.canLook && !pictures.some(({ pages }) => pages.some(({ text }) => text))) {
    throw new Error("This server has no model that sees pictures, and no text was found in this one.");
  }
  const turns = subject.map(({ role, content, attachments }) => ({
    role,
    content,
    attachments: attachments.filter(isUsable).map((attachment) => asSent(attachment, detail(attachment))),
  }));
  const leastDetail = pictures.every((picture) => detail(picture) === "high") ? "high" : "low";
  return {
    request: { turns, settings },
    noted: { given: pictures.map((picture) => picture.id), looked: looking ? leastDetail : "" },
  };
}
