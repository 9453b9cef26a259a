"""How often each model that runs on two cores is right: everyday requests, photographs and recordings. Untimed."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jiwer
from whisper_normalizer.english import EnglishTextNormalizer

from benchmarks.harness import Figures, Options, compare
from benchmarks.materials import manifest
from engines import Message, Quartet, Reply, Sampling, Settings, SpeechOptions, Transcript

CHAT_MODELS = (
    "ibm-granite/granite-4.0-350m",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
)
VISION_MODELS = ("HuggingFaceTB/SmolVLM-256M-Instruct", "HuggingFaceTB/SmolVLM-500M-Instruct")
SPEECH_MODELS = ("openai/whisper-base", "openai/whisper-tiny", "openai/whisper-small")

GREEDY = Sampling(temperature=0, max_tokens=96)


@dataclass(frozen=True)
class Question:
    """A request, and regular expressions for what a right answer holds and lacks."""

    ask: str
    right: str
    wrong: str = "(?!)"

    def accepts(self, answer: str) -> bool:
        answer = answer.strip()
        return bool(re.search(self.right, answer, re.IGNORECASE)) and not re.search(self.wrong, answer, re.IGNORECASE)


# By file of the data's images/. Model-labelled, like the everyday requests.
PHOTOGRAPHS = {
    "chelsea.png": [Question("What animal is this?", r"\bcat\b"), Question("Is there a person?", r"\bno\b")],
    "astronaut.png": [
        Question("What is this person's job?", "astronaut"),
        Question("What colour is the suit?", "orange"),
        Question("Which country's flag is shown?", "united states|americ|usa"),
    ],
    "coffee.png": [
        Question("What drink is this?", "coffee|espresso"),
        Question("What lies on the saucer beside the cup?", "spoon"),
        Question("What is the table made of?", "wood"),
    ],
    "rocket.jpg": [Question("What stands in the middle?", "rocket"), Question("Is it indoors?", r"\bno\b|outdoor")],
    "camera.png": [
        Question("What is the man using?", "camera"),
        Question("What does his equipment stand on?", "tripod"),
    ],
    "coins.png": [
        Question("What are these objects?", "coin"),
        Question("How many rows of them are there?", r"\b(4|four)\b"),
    ],
    "horse.png": [Question("What animal is this?", "horse")],
    "Landscape_1.jpg": [Question("What natural feature is shown?", "waterfall")],
}


def everyday_requests() -> dict[str, list[Question]]:
    """By kind."""
    kinds = tomllib.loads(Path(__file__).with_name("everyday.toml").read_text(encoding="utf-8"))
    kinds["notes"] = [
        question | {"ask": f"Note: {note['text']}\n\n{question['ask']} Answer in a few words."}
        for note in kinds["notes"]
        for question in note["questions"]
    ]
    return {kind: [Question(**question) for question in questions] for kind, questions in kinds.items()}


def chat_score(name: str, threads: int) -> Figures:
    requests = everyday_requests()
    with Quartet(Settings(chat=(name,), vision=None, speech=None, threads=threads)) as quartet:
        right = {
            f"{kind}, of {len(questions)}": sum(q.accepts(quartet.chat.reply(q.ask, GREEDY).text) for q in questions)
            for kind, questions in requests.items()
        }
    return {f"right of {sum(map(len, requests.values()))}": sum(right.values()), **right}


def vision_score(name: str, options: Options) -> Figures:
    paths = {row["file"]: Path(row["path"]) for row in manifest(options, "images")}
    with Quartet(Settings(chat=(), vision=name, speech=None, threads=options.threads)) as quartet:
        verdicts = []
        for file, questions in PHOTOGRAPHS.items():
            picture = quartet.vision.load(paths[file])
            for question in questions:
                stream = quartet.vision.stream([Message("user", (picture, question.ask))], GREEDY)
                verdicts.append(question.accepts(Reply().add(stream).text))
    return {f"right of {len(verdicts)}": sum(verdicts)}


def english_clips(options: Options) -> list[dict[str, str]]:
    return [row for row in manifest(options, "speech") if row["language"] == "en" and "jfk" not in row["file"]]


def speech_score(name: str, options: Options) -> Figures:
    clips = english_clips(options)
    with Quartet(Settings(chat=(), vision=None, speech=name, threads=options.threads)) as quartet:
        streams = (quartet.speech.transcribe(Path(clip["path"]), SpeechOptions(language="en")) for clip in clips)
        texts = [Transcript().add(stream).text for stream in streams]
    return {f"WER on {len(clips)} clips, %": 100 * word_error_rate([clip["transcript"] for clip in clips], texts)}


def word_error_rate(references: Sequence[str], texts: Sequence[str]) -> float:
    plain = EnglishTextNormalizer()
    return jiwer.wer([plain(text) for text in references], [plain(text) for text in texts])


def run(options: Options) -> None:
    chat = {name: partial(chat_score, name, options.threads) for name in CHAT_MODELS}
    compare("Everyday requests", chat, 1, CHAT_MODELS[0])
    compare("Photographs", {name: partial(vision_score, name, options) for name in VISION_MODELS}, 1, VISION_MODELS[0])
    compare(
        "English speech", {name: partial(speech_score, name, options) for name in SPEECH_MODELS}, 1, SPEECH_MODELS[0]
    )
