"""How often the passage that answers a question is among those chosen from a long document."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial

from benchmarks.documents import Question, manual, questions
from benchmarks.harness import Figures, Options, compare
from engines import Message, Quartet, Settings, Sources
from engines.types.catalogue import DEFAULT_CHAT


def run(options: Options) -> None:
    both = Settings(chat=(DEFAULT_CHAT,), vision=None, speech=None, threads=options.threads)
    words = Settings(chat=(DEFAULT_CHAT,), vision=None, speech=None, threads=options.threads, embedding=None)
    asked = questions("test")
    contenders = {
        "Words and meaning, as a first question": partial(recall, both, asked),
        "Words and meaning, one question after another": partial(recall, both, asked, in_turn=True),
        "Words and meaning, once prepared": partial(recall, both, asked, in_turn=True, prepared=True),
        "Words alone": partial(recall, words, asked),
    }
    compare("The right passage is among those chosen", contenders, 1, "Words alone")


def recall(settings: Settings, asked: Sequence[Question], *, in_turn: bool = False, prepared: bool = False) -> Figures:
    found = 0
    with closing(Quartet(settings)) as quartet:
        for number, question in enumerate(asked):
            # Under a new name, a document has none of the vectors that earlier questions left.
            name = question.document if in_turn else f"{question.document}-{number}"
            document = quartet.documents.load(manual(question.document), name=name)
            assert question.evidence in _flat(document.text), f"This edition does not say {question.evidence!r}"
            if prepared:
                list(quartet.documents.prepare(document))
            with quartet.chat.stream([Message("user", (document, question.text))]) as stream:
                sources = next(event for event in stream if isinstance(event, Sources))
            found += question.evidence in _flat(" ".join(passage.text for passage in sources.passages))
    return {f"of {len(asked)}": found}


def _flat(text: str) -> str:
    return " ".join(text.split())
