"""The timed work of a chat server. Each function takes its URL, and gives a speed as the first figure."""

import itertools
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from difflib import SequenceMatcher
from typing import Any

from benchmarks.client import SAMPLING, STORY, SYSTEM, ask
from benchmarks.harness import Figures, Peer, Service

TOPICS = ("a lighthouse keeper", "a night train", "an old orchard", "a lost violin", "a river ferry")
PASSAGE = (
    "The town libary opened in 1911 with four thousand books and a single reading room. For many years it was run "
    "by volunteers, who lit the stove each morning and carried parcels of novels to the farms along the river. A "
    "second floor was added after the war, and the collection grew to include maps, newspapers and recorded music. "
    "Today the building is to small for the people who use it. The council has proposed a new wing on the site of "
    "the old car park, with a lift, a childrens room and a hall for evening classes. Work could begin next spring "
    "if the money is approved, and the doors would stay open throughout."
)
LETTER = (
    "Thank you for your letter of the ninth of March. I am sorry that the table arived with a scratch across its "
    "top, and that nobody answered when you rang the shop. We have spoken to the carrier, who beleives that the "
    "straps came loose on the journey. A new table is being finished this week, and our own driver will bring it "
    "on whichever morning suits you. He will take the damaged one away at the same time, so there is no need to "
    "pack it. We have also refunded the delivery charge, which should reach your acount within five working days."
)
INSTRUCTIONS = (
    "Before you replace the filter, switch off the pump and close both valves. Put a bucket under the housing, "
    "becuase it holds about two litres of water. Turn the lid to the left until it comes free, then lift out the "
    "old cartridge and rinse the inside with a soft brush. Check that the rubber seal is not cracked or twisted. "
    "Push the new cartridge down untill it clicks, and tighten the lid by hand only. Open the valves slowly, start "
    "the pump, and watch for drips for a few minutes. Write the date on the lable so that you know when it is due."
)
EDIT = "Repeat this text word for word, correcting only its spelling mistakes."
QUESTION = "What is this about?"

# Each server gets the same prompts in the same order, and never one that it has cached.
_serials: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)


def fresh(url: str, text: str) -> str:
    return f"Request {next(_serials[url])}. {text}"


def warm_up(servers: Mapping[str, Service]) -> None:
    """The first steps of each shape fault memory in, and lay weights out."""
    for server in servers.values():
        ask(server.url, f"{PASSAGE}\n\n{STORY}", 8, **SAMPLING)


def one_user(url: str, tokens: int = 160) -> Figures:
    answer = ask(url, fresh(url, STORY), tokens, **SAMPLING)
    return {"tokens/s": answer.rate, "tokens": answer.tokens}


def beside_a_busy_program(url: str) -> Figures:
    """One user, while another program takes a core. The answer is short, since a server may all but stop."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return one_user(url, tokens=12)
        finally:
            busy.kill()


def crowd(url: str, users: int = 4, tokens: int = 80) -> Figures:
    """From the first request to the last token, so reading the prompts counts."""
    prompts = [fresh(url, f"Write a long story about {TOPICS[user % len(TOPICS)]}.") for user in range(users)]
    began = time.perf_counter()
    with ThreadPoolExecutor(users) as pool:
        answers = list(pool.map(lambda text: ask(url, text, tokens, **SAMPLING), prompts))
    seconds = time.perf_counter() - began
    written = sum(answer.tokens for answer in answers)
    return {
        "tokens/s in all": written / seconds,
        "tokens": written,
        "last first token, s": max(answer.first_token for answer in answers),
    }


def copy_edit(url: str) -> Figures:
    """Greedy. The share of words copied shows that the servers did the same job."""
    tokens = seconds = words = copied = 0.0
    for text in (PASSAGE, LETTER, INSTRUCTIONS):
        answer = ask(url, fresh(url, f"{EDIT}\n\n{text}"), 140)
        tokens += answer.tokens - 1
        seconds += answer.seconds - answer.first_token
        words += len(answer.text.split())
        copied += sum(
            run.size for run in SequenceMatcher(None, text.split(), answer.text.split()).get_matching_blocks()
        )
    return {"tokens/s": tokens / seconds, "tokens": tokens, "% of words copied": 100 * copied / words}


def reading(url: str, text: str) -> Figures:
    answer = ask(url, fresh(url, f"{text}\n\n{QUESTION}"), 1)
    return {"tokens/s": answer.prompt_tokens / answer.first_token, "tokens": answer.prompt_tokens}


def library_decoding(library: Peer, tokens: int = 48) -> Figures:
    """Greedy, which is a library's quickest."""
    times = _ask_library(library, STORY, tokens)["times"]
    return {"tokens/s": (len(times) - 1) / (times[-1] - times[0]), "tokens": len(times)}


def library_reading(library: Peer, text: str) -> Figures:
    answer = _ask_library(library, f"{text}\n\n{QUESTION}", 1)
    return {"tokens/s": answer["prompt_tokens"] / answer["times"][0], "tokens": answer["prompt_tokens"]}


def _ask_library(library: Peer, text: str, tokens: int) -> Any:
    messages = [SYSTEM, {"role": "user", "content": fresh(str(library.pid), text)}]
    return library({"messages": messages, "tokens": tokens})


def follow_up(url: str, text: str) -> Figures:
    turns = [SYSTEM, {"role": "user", "content": fresh(url, f"{text}\n\n{QUESTION}")}]
    cold = ask(url, turns, 8)
    turns += [{"role": "assistant", "content": cold.text}, {"role": "user", "content": "Who is it written for?"}]
    warm = ask(url, turns, 8)
    return {"follow-ups/s": 1 / warm.first_token, "follow-up, s": warm.first_token, "cold, s": cold.first_token}
