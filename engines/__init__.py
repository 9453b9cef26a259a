"""Quartet's Python API. docs/python.md shows it in use; what is not exported here is private."""

from engines.chat import Reply
from engines.errors import BadInput, Busy, ContextOverflow, QuartetError, TooLarge, Unavailable
from engines.events import Delta, Embedding, Finished, Started
from engines.lab.findings import Answers, Experiment, FilledSlot, NextTokens, SweepPoint
from engines.limits import Limits
from engines.messages import Message, Picture, Rows, Tokens
from engines.quartet import Quartet
from engines.runtime.runner import Progress
from engines.runtime.stream import Stream
from engines.sampling import Sampling
from engines.settings import ModelSettings, Settings
from engines.speech import Transcript
from engines.transcription import Language, Segment, SpeechOptions, Transcribed, Word

__all__ = [
    "Answers",
    "BadInput",
    "Busy",
    "ContextOverflow",
    "Delta",
    "Embedding",
    "Experiment",
    "FilledSlot",
    "Finished",
    "Language",
    "Limits",
    "Message",
    "ModelSettings",
    "NextTokens",
    "Picture",
    "Progress",
    "Quartet",
    "QuartetError",
    "Reply",
    "Rows",
    "Sampling",
    "Segment",
    "Settings",
    "SpeechOptions",
    "Started",
    "Stream",
    "SweepPoint",
    "Tokens",
    "TooLarge",
    "Transcribed",
    "Transcript",
    "Unavailable",
    "Word",
]
