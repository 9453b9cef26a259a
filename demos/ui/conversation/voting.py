"""Sealing answers, and the actions that take a vote on them and show the owner the results."""

import hashlib
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from weakref import WeakKeyDictionary

from pydantic import BaseModel
from starlette.requests import Request

from demos.conversations.saved import Many, Pick, Record, Text, Thumb
from demos.feedback.records import ChatMessage, JudgedAnswer, Vote
from demos.feedback.results import Results, results_of, training_pairs
from demos.feedback.seals import FOREIGN, Seal, SealedAnswer, Sealer
from demos.feedback.store import VoteStore, all_votes
from demos.ui.conversation.answers import Frame, answer
from demos.ui.conversation.subject import Question, Subject, Turn
from demos.ui.conversation.tab import ConversationTab
from demos.ui.runs import Run
from demos.ui.widgets import label_of
from demos.web.visitors import BROWSER_HEADER
from engines import BadInput, Quartet, Settings
from engines.internal import address_of

DISCLOSURE = (
    "A vote, thumb or comment goes to this page's owner{} with the conversation so far, its settings and a random id "
    "of your browser. If there is an attachment, no message goes with it."
)


class Ballot(Record):
    """A pick between two answers, or a thumb and a comment on one, with all that the server needs to check it."""

    seal: str
    choice: Pick | Thumb
    side: int = 0  # of the answer that a thumb is for
    comment: Text = ""
    disclosure: str = ""  # what the page has told the visitor
    turns: Many[Turn]
    answers: Many[Text]

    @property
    def is_pick(self) -> bool:
        return self.choice not in ("up", "down", "")


class VotingSetup(BaseModel):
    compare: list[str]  # the names of the two models that a new conversation starts with, if any
    blind: bool
    disclosure: str  # empty where no feedback is kept
    has_results: bool  # the owner can see them on the page


class Voting:
    """One server's seals and votes. The Chat and Vision tabs share them."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = VoteStore(settings) if settings.feedback else None
        place = ", in a private Hugging Face dataset," if settings.feedback_dataset else ""
        self.disclosure = DISCLOSURE.format(place) if settings.feedback else ""
        if settings.blind or settings.feedback:
            self._sealer = Sealer(settings)  # now, so that the owner hears of a key that cannot be kept

    @cached_property
    def _sealer(self) -> Sealer:
        return Sealer(self._settings)

    def seal(self, question: Question, answers: Sequence[SealedAnswer], ended: Sequence[Frame]) -> str:
        """`ended` holds each answer's fields, as they are at its end."""
        texts = [fields.get("content", "") for fields in ended]
        settings = question.settings
        seal = Seal(
            answers=list(answers),
            digest=None if question.attachments else _digest(question.turns, texts),
            system=settings.system,
            sampling=settings.sampling,
            blind=any(each.withheld for each in answers),
            is_whole=all(fields["state"] == "finished" for fields in ended),
        )
        return self._sealer.close(seal)

    def cast(self, ballot: Ballot, request: Request, visitor: str) -> list[Frame]:
        """Keep the vote, if this server keeps any. A pick then gets what was withheld of each side."""
        seal = self._sealer.open(ballot.seal)
        if ballot.side not in range(len(seal.answers)) or (ballot.is_pick and len(seal.answers) != 2):
            raise BadInput(FOREIGN)
        if ballot.disclosure != self.disclosure:
            raise BadInput("The owner has changed what happens to votes. Reload the page, and vote again.")
        if not (self._store or ballot.is_pick):
            raise BadInput("This server keeps no feedback.")
        if self._store and seal.is_whole:
            voter = self._sealer.pseudonym(request.headers.get(BROWSER_HEADER, ""))
            self._store.add(self._record(ballot, seal, voter), address_of(visitor))
        return [each.withheld for each in seal.answers] if ballot.is_pick else []

    def results(self, key: Text) -> Results:
        return results_of(*self._owners_votes(key))

    def pairs(self, key: Text) -> list[str]:
        return training_pairs(self._owners_votes(key)[0])

    def _owners_votes(self, key: str) -> tuple[list[Vote], int]:
        """Only the key counts. Visitors may hold the login, and behind a tunnel they come from this machine."""
        expected = self._settings.feedback_key
        if not (self._store and expected and secrets.compare_digest(key.encode(), expected.encode())):
            raise BadInput("That is not this server's feedback_key.")
        return all_votes(self._settings)

    def _record(self, ballot: Ballot, seal: Seal, voter: str) -> Vote:
        self._settings.limits.check("comment_chars", len(ballot.comment), "The comment has {} characters")
        if seal.digest and seal.digest != _digest(ballot.turns, ballot.answers):
            raise BadInput(FOREIGN)
        sides = [0, 1] if ballot.is_pick else [ballot.side]
        answers = [
            JudgedAnswer(model=each.model, label=each.label, content=ballot.answers[side] if seal.digest else None)
            for side, each in enumerate(seal.answers)
            if side in sides
        ]
        return Vote(
            id=seal.id if ballot.is_pick else f"{seal.id}-{ballot.side}",
            time=datetime.now(UTC),
            voter=voter,
            choice=ballot.choice,
            comment="" if ballot.is_pick else ballot.comment.strip(),
            blind=seal.blind and ballot.is_pick,
            messages=_messages(seal.system, ballot.turns) if seal.digest else None,
            sampling=seal.sampling if seal.digest else {},
            answers=answers,
        )


_VOTING = WeakKeyDictionary[Quartet, Voting]()


def voting_of(quartet: Quartet) -> Voting:
    if quartet not in _VOTING:
        _VOTING[quartet] = Voting(quartet.settings)
    return _VOTING[quartet]


def voting_setup(quartet: Quartet, tab: ConversationTab) -> VotingSetup:
    settings = quartet.settings
    names = {model.spec.name: model.name for model in quartet.pool.of("chat")}
    return VotingSetup(
        compare=[names[name] for name in settings.compare if tab.name == "chat"],
        blind=settings.blind,
        disclosure=voting_of(quartet).disclosure,
        has_results=bool(settings.feedback and settings.feedback_key),
    )


async def sealed_answer(quartet: Quartet, tab: ConversationTab, question: Question, run: Run) -> AsyncIterator[Frame]:
    """`answer`, with a seal in its last frame if feedback is kept. A steered one is not the model's, and has none."""
    names = {label_of(quartet, model): model.name for model in quartet.pool.of("chat", "vision")}
    fields: Frame = {}
    async for frame in answer(quartet, tab, question, run):
        fields |= frame
        if frame.get("state") == "finished" and quartet.settings.feedback and not question.settings.adaptation:
            label: str = fields["model"]
            author = SealedAnswer(model=names.get(label, label), label=label)
            frame["seal"] = voting_of(quartet).seal(question, [author], [fields])
        yield frame


def _digest(turns: Sequence[Turn], answers: Sequence[str]) -> str:
    said = [(turn.role, turn.content) for turn in turns]
    return hashlib.sha256(json.dumps([said, answers]).encode()).hexdigest()


def _messages(system: str, turns: Sequence[Turn]) -> list[ChatMessage]:
    """As the model was given them."""
    texts = [Turn(role=turn.role, content=turn.content) for turn in turns]
    messages = Subject(texts, []).messages(system, [])
    return [ChatMessage(role=message.role, content=str(message.content)) for message in messages]
