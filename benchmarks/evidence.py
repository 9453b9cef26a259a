"""How often the quote and the reply hold the answer, on XQuAD's last 24 articles as one file."""

import json
import random
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.harness import Figures, NeedsData, Options, compare
from engines import Document, Message, Page, Quartet, Sampling, Settings
from engines.types.catalogue import DEFAULT_CHAT

LANGUAGES = {"English": "en", "German": "de"}
REPORTED = slice(24, 48)  # articles. The constants and the prompt were chosen on the others.
QUESTIONS = 200  # drawn at random
ANSWER_WORDS = 4  # at most
REPLY_TOKENS = 64
AT_ONCE = 4


def run(options: Options) -> None:
    if not options.data or not (options.data / "xquad").is_dir():
        raise NeedsData
    contenders = {name: partial(scores, options.data, code, options.threads) for name, code in LANGUAGES.items()}
    compare(f"Percent of {QUESTIONS} questions whose answer is in each", contenders, 1, "English")


def scores(data: Path, language: str, threads: int) -> Figures:
    document, questions = articles(data / "xquad" / f"xquad.{language}.json")
    with closing(Quartet(Settings(chat=(DEFAULT_CHAT,), vision=None, speech=None, threads=threads))) as quartet:
        list(quartet.documents.prepare(document))  # as the page does while the question is typed
        with ThreadPoolExecutor(AT_ONCE) as pool:
            results = list(pool.map(lambda pair: judged(quartet, document, *pair), questions))
    return {name: 100 * sum(result[name] for result in results) / len(results) for name in results[0]}


def articles(file: Path) -> tuple[Document, list[tuple[str, str]]]:
    """The articles as one file, and questions on them with their answers."""
    paragraphs = [each for article in json.loads(file.read_bytes())["data"][REPORTED] for each in article["paragraphs"]]
    pairs = [(each["question"], each["answers"][0]["text"]) for paragraph in paragraphs for each in paragraph["qas"]]
    short = [(question, answer) for question, answer in pairs if len(answer.split()) <= ANSWER_WORDS]
    text = "\n\n".join(paragraph["context"] for paragraph in paragraphs)
    return Document("articles.txt", (Page("", text),)), random.Random(0).sample(short, QUESTIONS)


def judged(quartet: Quartet, document: Document, question: str, answer: str) -> dict[str, bool]:
    reply = quartet.chat.reply([Message("user", (document, question))], Sampling(max_tokens=REPLY_TOKENS))
    sources = reply.sources
    assert sources
    texts = {
        "passages": " ".join(passage.text for passage in sources.passages),
        "quote": sources.quote.text if sources.quote else "",
        "reply": reply.text,
    }
    found = {name: _plain(answer) in _plain(text) for name, text in texts.items()}
    return found | {"no quote": not sources.quote, "a figure is marked": bool(sources.unsupported)}


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
