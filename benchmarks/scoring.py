"""lm-evaluation-harness through the server, against its own transformers back end, on three shapes of task."""

import random
import re
from functools import partial
from typing import Any

from huggingface_hub import snapshot_download

from benchmarks.harness import Figures, Options, Peer, compare, peer, quartet, service
from benchmarks.materials import prose
from engines.types.catalogue import DEFAULT_CHAT

QUESTIONS = 12
SHOTS = 5
LETTERS = "ABCD"
CHOOSING = {
    "output_type": "multiple_choice",
    "doc_to_text": "text",
    "doc_to_choice": "choices",
    "doc_to_target": "right",
}
ACCURACY = [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}]
PERPLEXITY = [{"metric": "bits_per_byte", "aggregation": "bits_per_byte", "higher_is_better": False}]


def questions(count: int, context_words: int, ending_words: int) -> list[dict[str, Any]]:
    """Which of four endings follows a stretch of prose? The wrong ones are from elsewhere in it."""
    words = re.findall(r"\S+", prose())
    chance = random.Random(0)

    def stretch(start: int, length: int) -> str:
        return " ".join(words[start : start + length])

    made = []
    for start in range(0, count * 100, 100):
        starts = [chance.randrange(len(words) - ending_words) for _ in LETTERS]
        right = chance.randrange(len(LETTERS))
        starts[right] = start + context_words
        choices = [stretch(each, ending_words) for each in starts]
        made.append({"text": stretch(start, context_words), "choices": choices, "right": right})
    return made


def lettered(question: dict[str, Any]) -> dict[str, Any]:
    listed = "".join(f"{letter}. {choice}\n" for letter, choice in zip(LETTERS, question["choices"], strict=True))
    return question | {"text": f"{question['text']}\n{listed}Answer:", "choices": list(LETTERS)}


def tasks(count: int = QUESTIONS) -> dict[str, dict[str, Any]]:
    """Each is a line for the peer, but for its back end."""
    with_letters = [lettered(each) for each in questions(SHOTS + count, 20, 4)]
    examples = "".join(f"{each['text']} {LETTERS[each['right']]}\n\n" for each in with_letters[:SHOTS])
    return {
        "Four endings": {"task": CHOOSING | {"metric_list": ACCURACY}, "documents": questions(count, 50, 12)},
        "Four letters, after five examples": {
            "task": CHOOSING | {"metric_list": ACCURACY, "description": examples},
            "documents": with_letters[SHOTS:],
        },
        "Perplexity": {
            "task": {"output_type": "loglikelihood_rolling", "doc_to_text": "", "doc_to_target": "text"}
            | {"metric_list": PERPLEXITY},
            "documents": questions(count, 100, 1),
        },
    }


def checkpoint_folder(repository: str) -> str:
    return snapshot_download(repository, allow_patterns=["*.json", "*.safetensors", "*.txt", "*.jinja"])


def timed(harness: Peer, request: dict[str, Any]) -> Figures:
    outcome = harness(request)
    return {
        "seconds": outcome["seconds"],
        **{name.partition(",")[0]: score for name, score in outcome["scores"].items()},
    }


def run(options: Options) -> None:
    folder = checkpoint_folder(DEFAULT_CHAT)
    with (
        service(quartet(options.threads, chat=DEFAULT_CHAT)) as server,
        peer("lm_eval_runs.py", options.threads) as harness,
    ):
        # In bfloat16, transformers takes four times as long on a CPU that must emulate it.
        backends = {"transformers": {"folder": folder, "dtype": "float32"}, "Quartet, Q8_0": {"url": server.url}}
        for backend in backends.values():  # to load and to warm up
            harness(tasks(1)["Perplexity"] | backend)
        for title, task in tasks().items():
            contenders = {name: partial(timed, harness, task | backend) for name, backend in backends.items()}
            compare(title, contenders, options.rounds, "transformers")
