"""Quartet's Python API. docs/python.md shows it in use; what is not exported here is private."""

from engines.bundle.bundle import Bundle
from engines.bundle.checks import CheckedModel
from engines.captions import Captions
from engines.chat import Chat
from engines.config import load_settings
from engines.doctor import examine
from engines.documents.engine import Documents
from engines.lab.engine import Lab
from engines.lab.experiment import SWEEP_STEPS
from engines.lab.findings import Answers, Experiment, FilledPrompt, FilledSlot, LabPrompt, NextTokens, SweepPoint
from engines.lab.slots import parse_definitions
from engines.media.arrays import load_vector, save_rows
from engines.media.subtitle_reader import parse_subtitles
from engines.media.subtitles import srt, vtt
from engines.media.text import decode_text, parse_json
from engines.quartet import Quartet
from engines.speech import Speech, Transcript
from engines.supervisor.metrics import ModelMetrics
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.adaptation import Lora, Steering
from engines.types.answer_options import AnswerOptions, ReasoningEffort
from engines.types.capabilities import Capability
from engines.types.documents import Document, Page, Passage, Sources, TextBox
from engines.types.errors import BadInput, Busy, ContextOverflow, QuartetError, TooLarge, Unavailable, UnknownModel
from engines.types.events import (
    Candidate,
    Delta,
    Echo,
    Embedding,
    Finished,
    InputRows,
    Progress,
    SampledToken,
    Started,
    TextEvent,
    ToolCallDelta,
)
from engines.types.inspection import Attention, HiddenStates, Lens, Patching, Position
from engines.types.languages import LANGUAGES
from engines.types.limits import MEGABYTE, Limits
from engines.types.messages import Detail, Message, MessageRole, Part, Picture, Rows, Tokens
from engines.types.model import ModelInfo, Status, WorkerSpec
from engines.types.page import Examples, LabExample, SpeechExample, Tab, VisionExample
from engines.types.reply import Reply
from engines.types.roles import ROLES, Role
from engines.types.sampling import DEFAULT_SAMPLING, SAMPLING_RANGES, Sampling
from engines.types.settings import ModelSettings, Settings
from engines.types.tools import Tool, ToolCall
from engines.types.transcription import (
    MAX_SPEAKERS,
    AudioTrack,
    Diarized,
    Language,
    Notice,
    Segment,
    SpeechEvent,
    SpeechOptions,
    Transcribed,
    Word,
    compression_ratio,
)
from engines.vision import Vision

__all__ = [
    "DEFAULT_SAMPLING",
    "LANGUAGES",
    "MAX_SPEAKERS",
    "MEGABYTE",
    "ROLES",
    "SAMPLING_RANGES",
    "SWEEP_STEPS",
    "AnswerOptions",
    "Answers",
    "Attention",
    "AudioTrack",
    "BadInput",
    "Bundle",
    "Busy",
    "Candidate",
    "Capability",
    "Captions",
    "Chat",
    "CheckedModel",
    "ContextOverflow",
    "Delta",
    "Detail",
    "Diarized",
    "Document",
    "Documents",
    "Echo",
    "Embedding",
    "Examples",
    "Experiment",
    "FilledPrompt",
    "FilledSlot",
    "Finished",
    "HiddenStates",
    "InputRows",
    "Lab",
    "LabExample",
    "LabPrompt",
    "Language",
    "Lens",
    "Limits",
    "Lora",
    "Message",
    "MessageRole",
    "Model",
    "ModelInfo",
    "ModelMetrics",
    "ModelPool",
    "ModelSettings",
    "NextTokens",
    "Notice",
    "Page",
    "Part",
    "Passage",
    "Patching",
    "Picture",
    "Position",
    "Progress",
    "Quartet",
    "QuartetError",
    "ReasoningEffort",
    "Reply",
    "Role",
    "Rows",
    "SampledToken",
    "Sampling",
    "Segment",
    "Settings",
    "Sources",
    "Speech",
    "SpeechEvent",
    "SpeechExample",
    "SpeechOptions",
    "Started",
    "Status",
    "Steering",
    "Stream",
    "SweepPoint",
    "Tab",
    "TextBox",
    "TextEvent",
    "Tokens",
    "TooLarge",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "Transcribed",
    "Transcript",
    "Unavailable",
    "UnknownModel",
    "Vision",
    "VisionExample",
    "Word",
    "WorkerSpec",
    "compression_ratio",
    "decode_text",
    "examine",
    "load_settings",
    "load_vector",
    "parse_definitions",
    "parse_json",
    "parse_subtitles",
    "save_rows",
    "srt",
    "vtt",
]
