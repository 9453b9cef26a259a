"""Quartet's Python API. docs/python.md documents all of it; what is not exported here is private."""

from native import systems  # noqa: F401 (refuses an unsupported system, before another import fails there)

# isort: split
from engines.config import load_settings
from engines.lab.findings import Answers, Divergence, Experiment, FilledPrompt, FilledSlot, NextTokens, SweepPoint
from engines.media.subtitles import srt, vtt
from engines.quartet import Quartet
from engines.speech import Transcript
from engines.supervisor.stream import Stream
from engines.types.adaptation import Lora, Steering
from engines.types.answer_options import AnswerOptions
from engines.types.documents import Document, FileUse, Page, Passage, Point, Sources
from engines.types.errors import BadInput, Busy, ContextOverflow, QuartetError, TooLarge, Unavailable, UnknownModel
from engines.types.events import (
    Delta,
    Echo,
    Embedding,
    Finished,
    InputRows,
    Progress,
    Relevance,
    Started,
    TokenCounts,
    Tokenized,
    ToolCallDelta,
)
from engines.types.inspection import Attention, HiddenStates, Lens, Patching
from engines.types.limits import Limits
from engines.types.messages import Message, Picture, Rows, Tokens
from engines.types.reply import Reply
from engines.types.sampling import Sampling
from engines.types.settings import ModelSettings, Settings
from engines.types.tools import Tool, ToolCall
from engines.types.transcription import Diarized, Language, Notice, Segment, SpeechOptions, Transcribed, Word
from engines.types.voice import Sound
from engines.voice.engine import Narration

__all__ = [
    "AnswerOptions",
    "Answers",
    "Attention",
    "BadInput",
    "Busy",
    "ContextOverflow",
    "Delta",
    "Diarized",
    "Divergence",
    "Document",
    "Echo",
    "Embedding",
    "Experiment",
    "FileUse",
    "FilledPrompt",
    "FilledSlot",
    "Finished",
    "HiddenStates",
    "InputRows",
    "Language",
    "Lens",
    "Limits",
    "Lora",
    "Message",
    "ModelSettings",
    "Narration",
    "NextTokens",
    "Notice",
    "Page",
    "Passage",
    "Patching",
    "Picture",
    "Point",
    "Progress",
    "Quartet",
    "QuartetError",
    "Relevance",
    "Reply",
    "Rows",
    "Sampling",
    "Segment",
    "Settings",
    "Sound",
    "Sources",
    "SpeechOptions",
    "Started",
    "Steering",
    "Stream",
    "SweepPoint",
    "TokenCounts",
    "Tokenized",
    "Tokens",
    "TooLarge",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "Transcribed",
    "Transcript",
    "Unavailable",
    "UnknownModel",
    "Word",
    "load_settings",
    "srt",
    "vtt",
]
