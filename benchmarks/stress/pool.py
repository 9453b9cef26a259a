"""Long prompts that share prefixes, and long answers, in a KV pool that holds only a few of them.

A small model with a short context fills, evicts, swaps and preempts many times in a minute.
"""

import time

from benchmarks.stress.crowd import Outcomes, judged, visiting, waits_and_memory
from benchmarks.stress.report import Finding, Options
from benchmarks.stress.server import Server
from benchmarks.stress.visitor import Action, Answer, Visitor, secret_of
from benchmarks.stress.watch import watching

CONTEXT = 512  # tokens; the pool holds two such conversations
FLAGS = ("--chat", "HuggingFaceTB/SmolLM2-135M-Instruct", "--context", CONTEXT, "--vision", "none", "--speech", "none")
READERS = 8
DOORS = (901, 902, 903)  # each has a secret, as a visitor does, and a prefix that states it
PREFIX_LINES = 16  # of 12 tokens
LINE_TOKENS = 12


class Reader(Visitor):
    """Every prompt is one of a few long prefixes, and then lines of the visitor's own."""

    def actions(self) -> list[Action]:
        return [self.recall_the_prefix, self.recall_the_rest, self.fill_the_context, self.answer_at_length]

    def recall_the_prefix(self) -> Answer:
        code, prefix = self._prefix()
        return self._continue(prefix + "It is raining.\n" * self.random.randrange(1, 3) + "The door code is"), code

    def recall_the_rest(self) -> Answer:
        return self._continue(self._own_prompt(self.random.randrange(3, 12))), self.secret

    def fill_the_context(self) -> Answer:
        return self._continue(self._own_prompt(CONTEXT // LINE_TOKENS - PREFIX_LINES - 3)), self.secret

    def answer_at_length(self) -> Answer:
        """The answer outgrows the room that it was admitted with, and must read on rightly if it is preempted."""
        text = self._continue(self._own_prompt(6), tokens=16 * LINE_TOKENS + 8)
        return f"{text.count(self.secret) >= 16} in {text}", "True in"

    def _prefix(self) -> tuple[str, str]:
        code = secret_of(self.random.choice(DOORS))
        return code, f"The door code is {code}\n" * PREFIX_LINES

    def _own_prompt(self, lines: int) -> str:
        return self._prefix()[1] + f"My own number is {self.secret}\n" * lines + "My own number is"

    def _continue(self, prompt: str, tokens: int = 8) -> str:
        body = {"prompt": prompt, "temperature": 0, "max_tokens": tokens}
        return self.server.post("/v1/completions", body)["choices"][0]["text"]


def run(server: Server, options: Options) -> list[Finding]:
    outcomes: Outcomes = []
    readers = [Reader(server.url, number) for number in range(1, READERS + 1)]
    with watching(server) as watched, visiting(readers, Reader.actions, outcomes):
        time.sleep(options.seconds)
    return [*judged(outcomes), Finding("Workers restarted", server.restarts(), 0), *waits_and_memory(watched)]
