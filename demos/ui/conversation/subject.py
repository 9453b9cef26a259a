"""What a question is about: which of a conversation's messages and attachments its answer is given."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count, dropwhile, groupby, pairwise
from typing import Literal

from pydantic import Field

from demos.conversations.saved import Attachment, Choice, ConversationSettings, Many, Record, Text
from demos.ui.conversation.models import served_name
from demos.ui.conversation.tab import ConversationTab
from engines import BadInput, Document, Message, Page, Quartet
from engines.internal import Detail, Part, Routing


class SentAttachment(Attachment):
    """An attachment with no images. A picture's pixels are large, so they come only once they are asked for."""

    is_picture: bool = False

    @property
    def document(self) -> Document:
        pages = tuple(Page(page.label, page.text) for page in self.pages)
        return Document(self.name, pages, self.notice, mostly_text=self.mostly_text, is_picture=self.is_picture)


class Turn(Record):
    role: Literal["user", "assistant"]
    content: Text
    attachments: Many[SentAttachment] = Field(default_factory=list)


class Question(Record):
    """The branch that is to be answered."""

    turns: Many[Turn]
    settings: ConversationSettings
    closer: bool = False  # asked with "Look closer"
    choice: Choice = Choice()

    @property
    def attachments(self) -> list[SentAttachment]:
        return [attachment for turn in self.turns for attachment in turn.attachments]

    def detail_of(self, picture: SentAttachment) -> Detail:
        if self.closer:
            return "high"
        return picture.detail if self.settings.detail == "auto" else self.settings.detail


@dataclass(frozen=True)
class Subject:
    """The part of a question that the model is given."""

    turns: list[Turn]
    positions: Sequence[int]  # of its attachments, among the question's

    @property
    def attachments(self) -> list[SentAttachment]:
        return [attachment for turn in self.turns for attachment in turn.attachments]

    def messages(self, system: str, parts: Sequence[Part]) -> list[Message]:
        """`parts` has one for each attachment. Turns of one role that follow each other are joined."""
        remaining = iter(parts)
        messages = [Message("system", system)] if system.strip() else []
        turns = [turn for turn in _without_withdrawn_questions(self.turns) if turn.content or turn.attachments]
        for role, grouped in groupby(turns, key=lambda turn: turn.role):
            group = list(grouped)
            attached = [next(remaining) for turn in group for _ in turn.attachments]
            text = "\n\n".join(turn.content for turn in group if turn.content)
            messages.append(Message(role, (*attached, text) if attached else text))
        return messages


def route_of(quartet: Quartet, tab: ConversationTab, question: Question, visitor: str) -> Routing:
    """The model that answers, and the attachments that it is sent. This may wait for the reranker."""
    attachments = question.attachments
    documents = [attachment.document for attachment in attachments]
    messages = Subject(question.turns, range(len(attachments))).messages("", documents)
    look = True if question.closer else question.choice.look
    files = question.choice.files or None
    if not all(position in range(len(attachments)) for position in files or ()):
        raise BadInput("The file that was chosen is not in this conversation.")
    name = served_name(quartet, tab, question.settings.model)
    route = quartet.chat.route(name, messages=messages, look=look, use_files=files, visitor=visitor)
    if route.looks and question.settings.compare and not files:
        return replace(route, files=tuple(position for position, each in enumerate(attachments) if each.is_picture))
    return route


def subject_of(question: Question, files: Collection[int], *, looks: bool) -> Subject:
    """The question with only the attachments at the positions `files`.

    A small model goes on with the picture that it has spoken of. So one that looks is given no earlier turns.
    """
    positions = count()
    turns = []
    for turn in question.turns:
        kept = [attachment for attachment in turn.attachments if next(positions) in files]
        turns.append(turn.model_copy(update={"attachments": kept}))
    if looks:
        turns = list(dropwhile(lambda turn: not turn.attachments, turns)) or turns
    return Subject(turns, sorted(set(files)))


def _without_withdrawn_questions(turns: list[Turn]) -> list[Turn]:
    """A question whose answer never began is not asked again. Its attachments stay for the next one."""
    kept = []
    for turn, following in pairwise(turns):
        is_withdrawn = turn.role == "user" and following.role == "assistant" and not following.content.strip()
        is_blank = not turn.content.strip()
        kept.append(turn.model_copy(update={"content": ""}) if is_withdrawn or is_blank else turn)
    return kept + turns[-1:]
