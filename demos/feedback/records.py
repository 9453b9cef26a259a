"""One line of feedback. docs/feedback.md describes the format."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel, ValidationError, model_validator

FILES = "votes-*.jsonl"


class ChatMessage(BaseModel):
    role: str
    content: str


class JudgedAnswer(BaseModel):
    model: str
    label: str
    content: str | None  # None in a conversation with an attachment, which an answer may quote

    @property
    def author(self) -> str:
        """A new label starts a new count, so that a model can be trained again under one name."""
        return self.model if self.model.endswith(self.label) else f"{self.label} ({self.model})"


class Vote(BaseModel):
    """A choice between two answers, or a thumb and a comment on one. A later vote with its `id` replaces it."""

    format: Literal["quartet-vote"] = "quartet-vote"
    version: Literal[1] = 1
    id: str
    time: AwareDatetime
    voter: str
    choice: Literal["a", "b", "tie", "neither", "up", "down", ""]
    comment: str = ""
    blind: bool = False
    messages: list[ChatMessage] | None
    sampling: dict[str, bool | int | float | str] = {}
    answers: list[JudgedAnswer]

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if len(self.answers) != (1 if self.choice in ("up", "down", "") else 2):
            raise ValueError("the choice does not fit the number of answers")
        return self

    @property
    def ranked(self) -> list[JudgedAnswer]:
        """The winner and the loser, if there is a winner."""
        return {"a": self.answers, "b": self.answers[::-1]}.get(self.choice, [])


def read_votes(files: Iterable[Path]) -> tuple[list[Vote], int]:
    """The votes, oldest first, and the number of lines that are none: torn by a crash, or of a later version."""
    votes = []
    unreadable = 0
    for file in files:
        with file.open("rb") as lines:
            for line in filter(bytes.strip, lines):
                try:
                    votes.append(Vote.model_validate_json(line.decode("utf-8-sig")))
                except (ValidationError, UnicodeDecodeError):
                    unreadable += 1
    return sorted(votes, key=lambda vote: vote.time), unreadable
