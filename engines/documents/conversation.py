"""A conversation's files, and which of them its last question is about."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from engines.documents.questions import SEVERAL, asks_for_summary, mentions
from engines.documents.retrieval import RELEVANT, Findings
from engines.types.documents import Document
from engines.types.errors import BadInput
from engines.types.messages import Message

FILE_MARGIN = 4  # a file whose relevance is within this of the best one's is used beside it
QUESTIONS_BACK = 3  # a follow-up that fits no file is about those of a question before it
SHORT_CHARS = 3000

Find = Callable[[Mapping[int, Document], str, str], Findings]  # files, a question, and the one before it


def documents_in(message: Message) -> list[Document]:
    return [part for part in message.parts if isinstance(part, Document)]


class Conversation:
    """Messages that hold documents. A file is known by its position among them all, from 0."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self.files = [document for message in messages for document in documents_in(message)]
        self.attached_in = [number for number, message in enumerate(messages) for _ in documents_in(message)]
        turns = [number for number, message in enumerate(messages) if message.role == "user"]
        self._questions = {turn: messages[turn].text for turn in turns}
        self.asking = turns[-1] if turns else len(messages) - 1  # the message that holds the question
        self.question = messages[self.asking].text if messages else ""
        self.earlier = self._before(self.asking)

    def checked(self, use_files: Sequence[int]) -> list[int]:
        if not all(position in range(len(self.files)) for position in use_files):
            raise BadInput(f"use_files counts from 0, and the conversation has {len(self.files)} files.")
        return sorted(set(use_files))

    def pictures(self, positions: Iterable[int]) -> tuple[int, ...]:
        return tuple(position for position in positions if self.files[position].is_picture)

    def pictures_meant(self) -> tuple[int, ...]:
        """The pictures that the question names, or else those attached last."""
        pictures = self.pictures(range(len(self.files)))
        latest = tuple(each for each in pictures if self.attached_in[each] == self.attached_in[pictures[-1]])
        return self.pictures(self._named()) or latest

    def wants_summary(self) -> bool:
        return asks_for_summary(self.question, self.files)

    def to_summarise(self) -> list[int]:
        """The files that the question names, or else those attached last."""
        return self._several(self.question) or self._named() or self._latest()

    def subject(self, find: Find) -> list[int]:
        """The files that the question names, or that answer it. If none does, those that were last in use."""
        if len(self.files) == 1:
            return [0]
        for turn in list(reversed(self._questions))[:QUESTIONS_BACK]:
            if chosen := self._subject_of(turn, find):
                return chosen
            if turn <= self.attached_in[-1]:
                break
        latest = self._latest()
        # Passages of a long file that answer nothing would only mislead the model.
        return [position for position in latest if self._is_short(position)] or latest

    def _subject_of(self, turn: int, find: Find) -> list[int]:
        question = self._questions[turn]
        found = list(mentions(question, self.files, self.attached_in))
        named = {mention.file for mention in found}
        if several := self._several(question):
            return sorted(named) if len(named) > 1 else several
        if places := {mention.file for mention in found if mention.is_place}:
            return sorted(places)
        if asks_for_summary(question, self.files):
            return sorted(named)

        # A file that was attached again is searched once.
        last_positions = {file: position for position, file in enumerate(self.files) if file.mostly_text}
        readable = {position: file for file, position in last_positions.items()}
        relevance = find(readable, question, self._before(turn)).relevance if readable else {}
        least = max(RELEVANT, max(relevance.values(), default=0) - FILE_MARGIN)
        relevant = {position for position, score in relevance.items() if score >= least}
        if not relevant:
            return sorted(named)
        # A short file that has just joined older ones is what "the date" means, even if one of them has a date too.
        is_addition = self.attached_in[0] < turn
        added = {each for each in readable if is_addition and self.attached_in[each] == turn and self._is_short(each)}
        return sorted(relevant | named | added)

    def _named(self) -> list[int]:
        return sorted({mention.file for mention in mentions(self.question, self.files, self.attached_in)})

    def _several(self, question: str) -> list[int]:
        """What "these" or "both" means: photographs or files with text, whichever the newest is."""
        if not SEVERAL.search(question):
            return []
        latest = self._latest()
        positions = latest if len(latest) > 1 else range(len(self.files))
        alike = [position for position in positions if self.files[position].mostly_text == self.files[-1].mostly_text]
        return alike if len(alike) > 1 else []

    def _latest(self) -> list[int]:
        return [position for position, turn in enumerate(self.attached_in) if turn == self.attached_in[-1]]

    def _is_short(self, position: int) -> bool:
        return len(self.files[position].text) <= SHORT_CHARS

    def _before(self, turn: int) -> str:
        return next((text for number, text in reversed(self._questions.items()) if number < turn), "")
