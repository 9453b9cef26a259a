"""What `demos` takes from the engines beyond their public API. Any of it may change in any release."""

from engines.bundle.bundle import Bundle
from engines.bundle.checks import CheckedModel
from engines.captions import Captions
from engines.config import load_settings
from engines.doctor import examine
from engines.lab.experiment import SWEEP_STEPS
from engines.lab.findings import FilledPrompt, FilledSlot, LabPrompt, NextTokens, SweepPoint
from engines.lab.slots import parse_definitions
from engines.media.arrays import load_vector, save_rows
from engines.media.subtitle_reader import parse_subtitles
from engines.media.text import decode_text, parse_json
from engines.speech import Speech
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.types.capabilities import Capability
from engines.types.catalogue import LAB_MODEL
from engines.types.events import Candidate, Embedding, InputRows, SampledToken, Started, TextEvent
from engines.types.inspection import Position
from engines.types.languages import LANGUAGES
from engines.types.limits import MEGABYTE
from engines.types.messages import Detail, MessageRole, Part
from engines.types.model import ModelInfo
from engines.types.page import SpeechExample, Tab, VisionExample
from engines.types.roles import ROLES, Role
from engines.types.sampling import DEFAULT_SAMPLING, SAMPLING_RANGES
from engines.types.transcription import MAX_SPEAKERS, Language, Notice, SpeechEvent, Transcribed, compression_ratio

__all__ = [
    "DEFAULT_SAMPLING",
    "LAB_MODEL",
    "LANGUAGES",
    "MAX_SPEAKERS",
    "MEGABYTE",
    "ROLES",
    "SAMPLING_RANGES",
    "SWEEP_STEPS",
    "Bundle",
    "Candidate",
    "Capability",
    "Captions",
    "CheckedModel",
    "Detail",
    "Embedding",
    "FilledPrompt",
    "FilledSlot",
    "InputRows",
    "LabPrompt",
    "Language",
    "MessageRole",
    "Model",
    "ModelInfo",
    "ModelPool",
    "NextTokens",
    "Notice",
    "Part",
    "Position",
    "Role",
    "SampledToken",
    "Speech",
    "SpeechEvent",
    "SpeechExample",
    "Started",
    "SweepPoint",
    "Tab",
    "TextEvent",
    "Transcribed",
    "VisionExample",
    "compression_ratio",
    "decode_text",
    "examine",
    "load_settings",
    "load_vector",
    "parse_definitions",
    "parse_json",
    "parse_subtitles",
    "save_rows",
]
