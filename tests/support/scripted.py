"""A stand-in for models too large to test with: a real tokenizer and the real runner, and a script for weights."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from engines import AnswerOptions, Limits, Message, ModelSettings, Reply, Sampling
from engines.protocol.runner import Job
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.requests import Generate
from engines.worker.generation.decoder import FROM_LOGITS, Capacity
from engines.worker.generation.json_vocabulary import JsonVocabulary
from engines.worker.generation.prompt.builder import PromptBuilder
from engines.worker.generation.runner import TextRunner
from tests.support.tiny import copy_tokenizer

CONTROL = ("[TOOL_CALLS]", "[ARGS]", "[THINK]", "[/THINK]", "<|channel>", "<channel|>")
ADDED = ("<tool_call>", "</tool_call>", "<think>", "</think>", "<|channel|>", "<|message|>", "<|start|>", "<|end|>")


@cache
def vocabulary(*, markers=True):
    """SmolLM2's, with a token for each marker, or as it is, so that markers are spelled out."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        copy_tokenizer(folder)
        tokenizer = json.loads((folder / "tokenizer.json").read_text())
        added = tokenizer["added_tokens"]
        for token, text in enumerate(CONTROL + ADDED if markers else (), len(tokenizer["model"]["vocab"])):
            added.append(added[0] | {"id": token, "content": text, "special": text in CONTROL})
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
        return JsonVocabulary({path.name: path for path in folder.iterdir()})


@cache
def tokens_by_piece(vocabulary):
    return {vocabulary.piece(token, special=True): token for token in range(vocabulary.size)}


class ScriptSampler:
    """Writes its script as far as it is allowed to, and then whatever ends the answer soonest, with some chance."""

    def __init__(self, vocabulary, script, seed):
        self._tokens = tokens_by_piece(vocabulary)
        self._script = script.encode()
        self._random = np.random.default_rng(seed)
        self._eos = vocabulary.eos
        self._closers = [self._tokens[piece] for piece in (b'"', b"}", b"]", b",")]

    def sample(self, logits):
        for length in range(min(20, len(self._script)), 0, -1):
            token = self._tokens.get(self._script[:length])
            if token is not None and np.isfinite(logits[token]):
                self._script = self._script[length:]
                return token
        self._script = b""
        if np.isfinite(logits[self._eos]):
            return self._eos
        closers = [token for token in self._closers if np.isfinite(logits[token])]
        closes = closers and self._random.random() < 0.5
        return int(self._random.choice(closers if closes else np.flatnonzero(np.isfinite(logits))))

    def close(self):
        pass


class ScriptedDecoder:
    capabilities = FROM_LOGITS
    capacity = Capacity(context=4096, cells=8192, slots=8, parallel=4, batch=512)
    swap = None

    def __init__(self, vocabulary):
        self.vocabulary = vocabulary
        self.script = ""
        self.prompt = []  # the latest request's tokens
        self.cells_read = 0
        self.shortlisted = []  # for each entry that wanted logits

    def decode(self, entries, threads):
        self.cells_read += sum(len(entry.span) for entry in entries)
        self.shortlisted += [entry.shortlist for entry in entries if entry.outputs]
        return [np.zeros((entry.outputs, self.vocabulary.size), np.float32) for entry in entries]

    def sampler(self, sampling, history):
        self.prompt = history
        return ScriptSampler(self.vocabulary, self.script, sampling.seed or 0)

    def cut(self, slot, position):
        pass

    def copy(self, source, target, position):
        pass


class ScriptedModel:
    def __init__(self, template, *, markers=True, **settings):
        self.decoder = ScriptedDecoder(vocabulary(markers=markers))
        spec = WorkerSpec("scripted", "chat", ModelSettings(speculate=False, **settings), Limits(), Path(), 1)
        builder = PromptBuilder(self.decoder.vocabulary, template)
        self.runner = TextRunner(spec, ModelInfo("scripted", context=4096), self.decoder, builder)

    @property
    def prompt(self):
        """The latest request's, as text."""
        return b"".join(self.decoder.vocabulary.piece(token, special=True) for token in self.decoder.prompt).decode()

    def events(self, script, messages="Hello", sampling=None, **options):
        self.decoder.script = script
        conversation = (Message("user", messages),) if isinstance(messages, str) else tuple(messages)
        request = Generate(conversation, sampling or Sampling(max_tokens=400), options=AnswerOptions(**options))
        for event in self.runner.run(Job(request)):
            if event is None:
                self.runner.step()
            else:
                yield event

    def reply(self, *arguments, **options):
        return Reply().add(self.events(*arguments, **options))
