"""What transformers makes of the checkpoints that convert. `python -m tests.support.references` records it anew."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from engines import Reply, Tokens
from tests.support import CHAT, ROOT, greedy, tiny
from tests.support.tiny_layouts import KINDS

PEER_PYTHON = ROOT / ".venv-peers/bin/python"
SCRIPT = ROOT / "tests/engines/models/convert/transformers_says.py"
RECORD = SCRIPT.with_name("recorded.json")

GRANITE = "ibm-granite/granite-4.0-350m"
PROMPT = (504, 3575, 282, 4649, 314, 7042, 28, 284, 260, 3575, 282, 7158, 314)  # for the tiny checkpoints
ADAPTED_KINDS = ("granite-mamba", "ministral3", "qwen3_5_text", "gpt2")  # peft is asked too, as KIND-lora
TEXTS = [
    "The capital of France is Paris, and the capital of Germany is",  # the prompt for real ones
    "  two spaces,   three\tand a tab\r\n\n\nend ",
    "It's 3.14159 or 1,000,000; I'LL say don't",
    "한국어 日本語 🙂👩‍👩‍👧 naïve e\u0301 \u00a0\u200b ﬁ Ⅻ ½",
    "def f(x):\n    return x**2  # <b>&amp;</b> camelCase/HTTPServer",
]


def tiny_adapter(folder, base, kind):
    """On every linear layer of the blocks, but for Mamba's output, which peft refuses."""
    return tiny.adapter(folder, base, targets=r"\.(layers|h)\.(?!.*mamba\.out_proj)", fan_in_fan_out=kind == "gpt2")


def ask_transformers(folder, tiny_kinds=(), repositories=(), dtype="float32"):
    """By kind or repository: the `tokens` of TEXTS, and the likeliest tokens at some greedy `steps`."""
    cases = {
        kind: {"name": str(tiny.checkpoint(folder / kind, kind)), "prompt": PROMPT, "texts": []} for kind in tiny_kinds
    }
    for kind in filter(cases.get, ADAPTED_KINDS):
        adapter = tiny_adapter(folder / f"{kind}-lora", folder / kind, kind)
        cases[adapter.name] = cases[kind] | {"adapter": str(adapter)}
    cases |= {name: {"name": name, "prompt": None, "texts": TEXTS} for name in repositories}
    path = folder / "cases.json"
    path.write_text(json.dumps(cases))
    subprocess.run([PEER_PYTHON, SCRIPT, "continuations", dtype, path], check=True)
    return json.loads(path.read_text())


def all_recorded_cases(folder):
    return ask_transformers(folder, KINDS, (CHAT, GRANITE))


def recorded():
    return json.loads(RECORD.read_text())


def assert_continues_alike(quartet, reference, tolerance, prompt=None, model=None):
    """At each of the reference's steps, its likeliest tokens get the same logprobs here, within `tolerance` nats."""
    spans = [prompt or Tokens(tuple(reference["tokens"][0]) if reference["tokens"] else PROMPT)]
    for step in reference["steps"]:
        expected = {int(token): logprob for token, logprob in step.items()}
        top = Reply().add(quartet.chat.complete(spans, greedy(1, logprobs=20), model=model)).tokens[0].top
        ours = {candidate.token: candidate.logprob for candidate in top if candidate.token in expected}
        assert ours == pytest.approx(expected, abs=tolerance)
        spans.append(Tokens((next(iter(expected)),)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        answers = all_recorded_cases(Path(temporary))
    lines = [f"{json.dumps(label)}: {json.dumps(answer)}" for label, answer in answers.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
