"""Trying on this machine what the Space will run: its page, each model, and the page's examples."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import psutil

from demos.chat import tab as chat_tab
from demos.page import build_page
from demos.speech import tab as speech_tab
from demos.vision import tab as vision_tab
from engines import Message, Quartet, QuartetError, Reply, Sampling, Settings, Transcript, Unavailable
from engines.internal import ROLES, Bundle, Model, loops

SAMPLING = Sampling(max_tokens=200, seed=0)  # long enough to show a loop, and otherwise the model's own
SHOWN_CHARS = 70

Answer = tuple[str, str, bool]  # the example, the text of its answer, and whether that was cut short


def try_here(settings: Settings, bundle: Bundle, say: Callable[[str], None]) -> None:
    """Build the page, and run each model's newest revision alone.

    Only that finds a logo that is no picture, damaged weights, or a model that quantising has ruined.
    """
    without_votes = replace(settings, feedback=None)  # their dataset is for the Space to open, with its own token
    with closing(Quartet(without_votes)) as quartet:
        build_page(quartet)
        for checked in bundle.models:
            if checked.memory > psutil.virtual_memory().available:
                say(f"{checked.name} is too large to try on this machine.")
                continue
            say(f"Trying {checked.name}")
            pool = quartet.pool
            model = pool.reader if checked.role == "documents" else pool.find(checked.name, checked.role)
            model.fetch()
            model.start()
            try:
                model.wait()
                _judge(quartet, model, say)
            except QuartetError as error:
                if not ROLES[checked.role].optional:
                    raise
                say(str(error))
            model.unload()
            if model.base:
                model.base.unload()


def _judge(quartet: Quartet, model: Model, say: Callable[[str], None]) -> None:
    for example, text, was_cut in _answers(quartet, model):
        say(f"  {_shown(example)}\n    {_shown(text)}")
        if not text.strip():
            fault = "is empty"
        elif loops(text, was_cut=was_cut):
            fault = f"loops, and ends with {text[-SHOWN_CHARS:]!r}"
        else:
            continue
        raise Unavailable(
            f"The answer of {model.name} to the example {example!r} {fault}. Nothing was published. "
            "If the model is quantised, compare it with a wider type by `evaluate`. "
            "If it was not made for such a question, set `examples`. --no-trial skips this check."
        )


def _answers(quartet: Quartet, model: Model) -> Iterator[Answer]:
    settings = quartet.settings
    role = model.spec.role
    if role not in settings.shown_tabs or model.spec.name not in settings.names_of(role):
        return
    if role == "chat":
        for question in chat_tab.examples_of(settings):
            yield _answer(question, quartet.chat.reply(question, SAMPLING, model=model.name))
    if role == "vision":
        for example in vision_tab.examples_of(settings):
            message = Message("user", (quartet.vision.load(example.file), example.question))
            yield _answer(example.question, Reply().add(quartet.vision.stream([message], SAMPLING)))
    if role == "speech":
        for recording in speech_tab.examples_of(settings):
            yield recording.file.name, Transcript().add(quartet.speech.transcribe(recording.file)).text, False


def _answer(question: str, reply: Reply) -> Answer:
    """A model that is still reasoning when it is cut short is judged by its reasoning."""
    was_cut = bool(reply.finished and reply.finished.reason == "length")
    return question, reply.text or (reply.reasoning if was_cut else ""), was_cut


def _shown(text: str) -> str:
    """One line, with no control codes for the terminal."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= SHOWN_CHARS else f"{line[:SHOWN_CHARS]}…"
