"""Quartet's Python API. docs/python.md shows it in use; what is not exported here is private."""

from engines.captions import Captions
from engines.chat import Reply
from engines.config import CONFIG_VERSION, DEFAULT_CONFIG, load_settings
from engines.doctor import examine
from engines.lab.engine import SWEEP_STEPS
from engines.lab.findings import Answers, Experiment, FilledSlot, NextTokens, SweepPoint
from engines.lab.slots import parse_definitions
from engines.media.arrays import save_rows
from engines.media.subtitles import srt, vtt
from engines.media.text import decode_text, parse_json
from engines.models.names import HubName, is_repository, parse_hub_name, parse_name
from engines.quartet import Quartet
from engines.speech import Transcript
from engines.supervisor.metrics import FIRST_TOKEN_BOUNDS
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool, memory_of
from engines.supervisor.process import ROOT
from engines.supervisor.stream import Stream
from engines.types.errors import BadInput, Busy, ContextOverflow, QuartetError, TooLarge, Unavailable, UnknownModel
from engines.types.events import (
    Candidate,
    Delta,
    Embedding,
    Finished,
    InputRows,
    Progress,
    SampledToken,
    Started,
    TextEvent,
)
from engines.types.languages import LANGUAGES
from engines.types.limits import MEGABYTE, Limits
from engines.types.messages import Detail, Message, MessageRole, Part, Picture, Rows, Tokens
from engines.types.sampling import DEFAULT_SAMPLING, SAMPLING_RANGES, Sampling
from engines.types.settings import ModelSettings, Role, Settings
from engines.types.transcription import Language, Segment, SpeechOptions, Transcribed, Word, compression_ratio

__all__ = [
    "CONFIG_VERSION",
    "DEFAULT_CONFIG",
    "DEFAULT_SAMPLING",
    "FIRST_TOKEN_BOUNDS",
    "LANGUAGES",
    "MEGABYTE",
    "ROOT",
    "SAMPLING_RANGES",
    "SWEEP_STEPS",
    "Answers",
    "BadInput",
    "Busy",
    "Candidate",
    "Captions",
    "ContextOverflow",
    "Delta",
    "Detail",
    "Embedding",
    "Experiment",
    "FilledSlot",
    "Finished",
    "HubName",
    "InputRows",
    "Language",
    "Limits",
    "Message",
    "MessageRole",
    "Model",
    "ModelPool",
    "ModelSettings",
    "NextTokens",
    "Part",
    "Picture",
    "Progress",
    "Quartet",
    "QuartetError",
    "Reply",
    "Role",
    "Rows",
    "SampledToken",
    "Sampling",
    "Segment",
    "Settings",
    "SpeechOptions",
    "Started",
    "Stream",
    "SweepPoint",
    "TextEvent",
    "Tokens",
    "TooLarge",
    "Transcribed",
    "Transcript",
    "Unavailable",
    "UnknownModel",
    "Word",
    "compression_ratio",
    "decode_text",
    "examine",
    "is_repository",
    "load_settings",
    "memory_of",
    "parse_definitions",
    "parse_hub_name",
    "parse_json",
    "parse_name",
    "save_rows",
    "srt",
    "vtt",
]
