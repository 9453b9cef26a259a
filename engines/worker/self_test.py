"""The small real job that a worker must finish before it says that it is ready."""

import logging
from typing import Any

import numpy as np

from engines.installation import ROOT
from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Job, Runner
from engines.types.capabilities import Capability
from engines.types.errors import BadInput, ContextOverflow, Unavailable
from engines.types.events import Embedding, Relevance
from engines.types.fairness import SELF_TEST
from engines.types.messages import Message, Picture
from engines.types.model import ModelInfo
from engines.types.requests import Embed, Generate, ReadDocument, Request, Rerank
from engines.types.roles import Role
from engines.types.sampling import Sampling
from engines.types.transcription import Diarize, Segment, SpeechOptions, Transcribe
from engines.types.voice import Clause, Speak

log = logging.getLogger("quartet.worker")

NO_SENSE = "It gives no sound result for a short test input. The weights may be damaged."
TEXT = "One, two, three, four,"
SPEECH = ROOT / "assets/examples/speech.wav"
SPEECH_SECONDS = 2  # of its start
SPEECH_BYTES = SPEECH_SECONDS * 16_000 * 2  # 16-bit samples; a WAV file may end early


def self_test(runner: Runner, role: Role, *, with_picture: bool) -> None:
    """Raises if the job fails. A fault in a native library ends the process instead.

    The smallest picture takes a whole tile's seconds, so it is worth trying only in a setup that is new.
    """
    try:
        for event in runner.run(Job(_request(role, runner.info, with_picture), SELF_TEST)):
            heartbeat.record()
            if event is None:
                runner.step()
            elif not _is_finite(event):
                raise Unavailable(NO_SENSE)
    except ContextOverflow:  # the owner has set a context too small for even this
        return
    except BadInput as refusal:
        if runner.info.uses_cores:  # from a remote server, a refusal is an answer
            log.error("%s", refusal)
            raise Unavailable(NO_SENSE) from None


def _is_finite(event: object) -> bool:
    match event:
        case Embedding(vector=values) | Relevance(logit=values):
            return bool(np.isfinite(values).all())
    return True


def _request(role: Role, info: ModelInfo, with_picture: bool) -> Request[Any]:
    match role:
        case "chat" | "vision":
            return _generation(info, with_picture)
        case "embedding":
            return Embed((TEXT,))
        case "reranker":
            return Rerank(TEXT, (TEXT,))
        case "speech":
            return Transcribe(_speech(), SpeechOptions(language="en"))
        case "speakers":
            return Diarize(_speech(), SpeechOptions(), (Segment(0, SPEECH_SECONDS, TEXT),))
        case "voice":
            return Speak((Clause("One."),))
        case "documents":
            return ReadDocument(TEXT.encode())


def _generation(info: ModelInfo, with_picture: bool) -> Generate:
    """Two tokens, since reading a prompt and decoding take different kernels."""
    sampling = Sampling(temperature=0, max_tokens=2)
    if not info.uses_cores:  # a remote server does not say truly what more it can do
        return Generate((Message("user", TEXT),), sampling)
    sees = with_picture and Capability.IMAGES in info.capabilities
    pictures = [Picture(np.full((64, 64, 3), 128, np.uint8), "low")] if sees else []
    raw = Capability.COMPLETIONS in info.capabilities  # so that no template can refuse it
    return Generate((Message("user", (*pictures, TEXT)),), sampling, raw=raw)


def _speech() -> bytes:
    return SPEECH.read_bytes()[:SPEECH_BYTES]
