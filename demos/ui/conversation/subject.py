"""What a question is about: which of a conversation's messages and attachments its answer is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

from pydantic import Field

from demos.conversations.saved import Attachment, ConversationSettings, Many, Record, Text
from engines import Message
from engines.internal import Detail, Part, PictureKind


class SentAttachment(Attachment):
    """An attachment with no images. A picture's pixels are large, so they come only once they are asked for."""

    is_picture: bool = False

    @property
    def kind(self) -> PictureKind:
        return "print" if self.mostly_text else "photograph"


class Turn(Record):
    role: Literal["user", "assistant"]
    content: Text
    attachments: Many[SentAttachment] = Field(default_factory=list)

    @property
    def pictures(self) -> list[SentAttachment]:
        return [attachment for attachment in self.attachments if attachment.is_picture]


class Question(Record):
    """The branch that is to be answered."""

    turns: Many[Turn]
    settings: ConversationSettings
    closer: bool = False  # asked with "Look closer"

    @property
    def attachments(self) -> list[SentAttachment]:
        return [attachment for turn in self.turns for attachment in turn.attachments]

    @property
    def picture_kinds(self) -> set[PictureKind]:
        """Of the pictures that choose the model: those attached last, or all of them in a comparison."""
        latest = next((turn.pictures for turn in reversed(self.turns) if turn.attachments), [])
        considered = self.attachments if latest and self.settings.compare else latest
        return {attachment.kind for attachment in considered if attachment.is_picture}

    def detail_of(self, picture: SentAttachment) -> Detail:
        if self.closer:
            return "high"
        return picture.detail if self.settings.detail == "auto" else self.settings.detail


@dataclass(frozen=True)
class Subject:
    """The part of a question that the model is given."""

    turns: list[Turn]
    left_out: list[SentAttachment]  # what this model cannot take; pictures that a newer one replaced are not listed

    @property
    def attachments(self) -> list[SentAttachment]:
        return [attachment for turn in self.turns for attachment in turn.attachments]

    @property
    def pictures(self) -> list[SentAttachment]:
        return [picture for turn in self.turns for picture in turn.pictures]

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


def subject_of(question: Question, *, looks: bool, reads_photographs: bool = False) -> Subject:
    """A small model that is given two pictures describes the first, so a new picture starts a new subject.

    `looks` is whether the model looks at pictures, or reads their text. A model that reads keeps every document.
    It is given a photograph's few words only with `reads_photographs`, which is for a server where no model sees.
    """
    with_pictures = [number for number, turn in enumerate(question.turns) if turn.pictures]
    is_new_subject = not question.settings.compare and len(with_pictures) > (0 if looks else 1)
    start = with_pictures[-1] if is_new_subject else 0
    turns = question.turns[start:]
    documents = [each for turn in question.turns[:start] for each in turn.attachments if not each.is_picture]
    if looks:
        return Subject(turns, left_out=documents)

    if documents:
        turns[0] = _holding(turns[0], [*documents, *turns[0].attachments])
    if reads_photographs:
        return Subject(turns, left_out=[])
    photographs = [picture for turn in turns for picture in turn.pictures if picture.kind == "photograph"]
    readable = [_holding(turn, [each for each in turn.attachments if each not in photographs]) for turn in turns]
    return Subject(readable, left_out=photographs)


def _holding(turn: Turn, attachments: list[SentAttachment]) -> Turn:
    return turn.model_copy(update={"attachments": attachments})


def _without_withdrawn_questions(turns: list[Turn]) -> list[Turn]:
    """A question whose answer never began is not asked again. Its attachments stay for the next one."""
    kept = []
    for turn, following in pairwise(turns):
        is_withdrawn = turn.role == "user" and following.role == "assistant" and not following.content.strip()
        is_blank = not turn.content.strip()
        kept.append(turn.model_copy(update={"content": ""}) if is_withdrawn or is_blank else turn)
    return kept + turns[-1:]
