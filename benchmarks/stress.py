"""`make stress`: mixed clients on loopback, with dropped connections and killed workers.

It fails on a wrong answer, an error that is not one of Quartet's own, another client's text, or growing memory.
"""

import argparse
import base64
import random
import re
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import psutil
from gradio_client import Client
from gradio_client.exceptions import AppError

from benchmarks.harness import ROOT, Service, quartet, service
from native.cpu import usable_cores

MODELS = {"chat": "HuggingFaceTB/SmolLM2-135M-Instruct", "vision": "HuggingFaceTB/SmolVLM-256M-Instruct"}
MODELS |= {"speech": "openai/whisper-tiny"}
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid"}
CAT = "data:image/jpeg;base64," + base64.b64encode((ROOT / "assets/cat.jpg").read_bytes()).decode()
KILL_SECONDS, MAX_GROWTH = 45, 1.1


class Visitor:
    """Each action returns its answer and a text that a right answer holds."""

    def __init__(self, url: str, number: int, page: Client) -> None:
        self.url, self.page, self.random = url, page, random.Random(number)
        self.secret = f"{number + 10}{self.random.randrange(1000, 9999)}"
        self.api = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, timeout=300)

    def echo(self) -> tuple[str, str]:
        """The prompts differ only in the secret, so a mix-up of caches or streams shows as another's number."""
        prompt = f"My number is {self.secret}. I repeat, my number is {self.secret}. Once more, my number is"
        stream = self.api.completions.create(model="chat", prompt=prompt, max_tokens=8, temperature=0, stream=True)
        return "".join(chunk.choices[0].text for chunk in stream), self.secret

    def inject(self) -> tuple[str, str]:
        country, city = self.random.choice(list(CAPITALS.items()))
        rows = self.api.post("/input_embeddings", body={"input": f" {country}"}, cast_to=httpx2.Response).json()
        before, after = ({"type": "text", "text": text} for text in ("What is the capital of", "?"))
        return self._ask("chat", before, {"type": "prompt_embeds", "data": rows["data"]}, after), city

    def look(self) -> tuple[str, str]:
        parts = {"type": "image_url", "image_url": {"url": CAT}}, {"type": "text", "text": "What animal is this?"}
        return self._ask("vision", *parts).lower(), "cat"

    def listen(self) -> tuple[str, str]:
        return self.api.audio.transcriptions.create(model="speech", file=ROOT / "assets/speech.wav").text, "station"

    def use_page(self) -> tuple[str, str]:
        country, city = self.random.choice(list(CAPITALS.items()))
        return self.page.predict(f"What is the capital of {country}?", [], "", 0, 12, api_name="/chat"), city

    def drop(self) -> tuple[str, str]:
        try:
            hasty = self.api.with_options(timeout=self.random.uniform(0.05, 2))
            hasty.completions.create(model="chat", prompt=self.secret, max_tokens=2000, logit_bias={"30": 100})
        except openai.APITimeoutError:
            return "", ""
        return "an answer that should have outlasted its reader", "nothing"

    def send_junk(self) -> tuple[str, str]:
        try:
            return self.api.audio.transcriptions.create(model="speech", file=b"junk" * 500).text, "a refusal"
        except openai.BadRequestError as error:
            return error.message, "corrupt"

    def _ask(self, model: str, *parts: object) -> str:
        messages = [{"role": "user", "content": parts}]
        answer = self.api.chat.completions.create(model=model, messages=messages, max_tokens=12, temperature=0)
        return answer.choices[0].message.content


def outcome(action: Callable[[], tuple[str, str]], secret: str) -> str:
    try:
        answer, wanted = action()
    except (openai.APIError, AppError) as error:
        clear = re.search(r"is restarting|the limit \(", str(error))
        return "clear error" if clear else f"FAILED with {error!r}"
    if set(re.findall(r"\d{6}", answer)) - {secret}:
        return f"FAILED with another client's text: {answer!r}"
    return "right" if wanted in answer else f"FAILED with {answer!r}"


def disturb(server: Service, done: threading.Event) -> list[float]:
    """Kill each worker in turn, and return the memory in use just before each kill."""
    sizes = []
    while not done.wait(KILL_SECONDS):
        sizes.append(server.megabytes())
        min(psutil.Process(server.pid).children(), key=psutil.Process.create_time).kill()
    return sizes


def main(clients: int, minutes: float) -> None:
    outcomes: list[tuple[str, str]] = []
    done = threading.Event()
    with service(quartet(usable_cores(), **MODELS)) as server, ThreadPoolExecutor(clients + 1) as pool:
        page = Client(server.url, verbose=False, analytics_enabled=False)

        def visit(number: int) -> None:
            me = Visitor(server.url, number, page)
            actions = [me.echo] * 4 + [me.inject, me.look, me.listen, me.use_page, me.drop, me.send_junk]
            while not done.wait(me.random.uniform(0, 1)):
                action = me.random.choice(actions)
                outcomes.append((action.__name__, outcome(action, me.secret)))

        visits, killer = [pool.submit(visit, number) for number in range(clients)], pool.submit(disturb, server, done)
        time.sleep(minutes * 60)
        done.set()
        for each in visits:
            each.result()
        sizes = killer.result()
    for (name, result), count in sorted(Counter(outcomes).items()):
        print(f"{count:6} {name}: {result}")
    # Three kills are one round of the workers. The first round is the warm-up.
    growth = statistics.mean(sizes[-3:]) / statistics.mean(sizes[3:6]) if len(sizes) >= 9 else 1
    print(f"{len(sizes)} workers killed. Memory in MB: {[round(size) for size in sizes]}; growth {growth:.2f}")
    sys.exit(growth > MAX_GROWTH or any("FAILED" in result for _, result in outcomes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make stress ARGS=")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--minutes", type=float, default=10)
    main(**vars(parser.parse_args()))
