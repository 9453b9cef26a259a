"""The small real job that a worker must finish before it says that it is ready."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from engines.installation import ROOT
from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Job, Runner
from engines.types.capabilities import Capability
from engines.types.errors import BadInput, Unavailable
from engines.types.events import Delta, Embedding
from engines.types.messages import Message, Picture
from engines.types.model import ModelInfo
from engines.types.requests import Embed, Generate, ReadDocument, Request
from engines.types.roles import Role
from engines.types.sampling import Sampling
from engines.types.transcription import Diarize, Segment, SpeechOptions, Transcribe

TEXT = "One, two, three, four,"
SPEECH = ROOT / "assets/examples/speech.wav"
SPEECH_SECONDS = 2  # of its start
SPEECH_BYTES = SPEECH_SECONDS * 16_000 * 2  # 16-bit samples; a WAV file may end early


def self_test(runner: Runner, role: Role) -> None:
    """Raises if the job fails. A fault in a native library ends the process instead."""
    with suppress(BadInput):  # a refusal is an answer: the context may be tiny, or a remote server strict
        for event in runner.run(Job(_request(role, runner.info), "self-test")):
            heartbeat.record()
            if event is None:
                runner.step()
            elif not all(map(math.isfinite, _numbers(event))):
                raise Unavailable("It computes values that are not numbers.")


def _request(role: Role, info: ModelInfo) -> Request[Any]:
    match role:
        case "chat" | "vision":
            return _generation(info)
        case "embedding":
            return Embed((TEXT,))
        case "speech":
            return Transcribe(_speech(), SpeechOptions(language="en"))
        case "speakers":
            return Diarize(_speech(), SpeechOptions(), (Segment(0, SPEECH_SECONDS, TEXT),))
        case "documents":
            return ReadDocument(TEXT.encode())


def _generation(info: ModelInfo) -> Generate:
    """Two tokens, since reading a prompt and decoding take different kernels."""
    sampling = Sampling(temperature=0, max_tokens=2)
    if not info.uses_cores:  # a remote server does not say truly what more it can do
        return Generate((Message("user", TEXT),), sampling)
    if Capability.LOGPROBS in info.capabilities:
        sampling = replace(sampling, logprobs=0)
    pictures = [Picture(np.full((64, 64, 3), 128, np.uint8), "low")] if Capability.IMAGES in info.capabilities else []
    raw = Capability.COMPLETIONS in info.capabilities  # so that no template can refuse it
    return Generate((Message("user", (*pictures, TEXT)),), sampling, raw=raw)


def _speech() -> bytes:
    return SPEECH.read_bytes()[:SPEECH_BYTES]


def _numbers(event: object) -> Iterator[float]:
    match event:
        case Delta():
            yield from (token.chosen.logprob for token in event.tokens)
        case Embedding():
            yield from event.vector
