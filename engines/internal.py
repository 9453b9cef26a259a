"""What `demos` takes from the engines beyond their public API. Any of it may change in any release."""

from engines.bundle.bundle import Bundle
from engines.bundle.checks import CheckedModel
from engines.bundle.export import export, role_of
from engines.captions import Captions
from engines.chat import Routing
from engines.doctor import examine
from engines.documents.figures import unsupported
from engines.evaluation.measures import loops
from engines.evaluation.prompts import Case, PromptFile, read_prompts
from engines.evaluation.run import Evaluation, Scores
from engines.lab.experiment import SWEEP_STEPS
from engines.lab.findings import LabPrompt
from engines.lab.slots import Placeholder, parse_definitions, split_prompt
from engines.media.arrays import load_vector, save_rows
from engines.media.audio import RATE
from engines.media.containers import check_recording_start
from engines.media.control_vector import save_steering
from engines.media.encoding import SoundEncoder, SoundFormat
from engines.media.spacing import single_spaced, space_between, split_words
from engines.media.subtitle_reader import parse_subtitles
from engines.media.subtitles import named_text
from engines.media.text import decode_text, parse_json
from engines.media.word_times import FASTEST_PACE, Interval, letters, needs_times, retimed, stretched
from engines.speech import Speech
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.talk.listener import Listener
from engines.talk.pcm import PcmFormat, Resampler
from engines.talk.turns import Dismissed, Heard, Overlap, SpeechResumed, SpeechStarted, TurnEnded, TurnEvent, TurnRules
from engines.types.capabilities import Capability
from engines.types.catalogue import CIRCUIT_MODELS, LAB_MODEL
from engines.types.documents import NO_TEXT
from engines.types.errors import BadArgument
from engines.types.events import Candidate, SampledToken, TextEvent
from engines.types.fairness import Shares, address_of, visitor_at
from engines.types.inspection import PatchUnit, Position
from engines.types.languages import LANGUAGES
from engines.types.limits import MEGABYTE
from engines.types.messages import Detail, Floats, MessageRole, Part
from engines.types.model import ModelInfo
from engines.types.page import SpeechExample, Tab, VisionExample
from engines.types.roles import ROLES, Role
from engines.types.sampling import DEFAULT_SAMPLING, SAMPLING_RANGES
from engines.types.transcription import (
    DAMAGED,
    MAX_SPEAKERS,
    NO_SPEAKERS,
    UNCLEAR,
    SpeechEvent,
    clock,
    compression_ratio,
    with_inaudible,
    with_turns,
)
from engines.voice.clauses import Bookmark
from engines.voice.engine import OPENAI_VOICES

__all__ = [
    "CIRCUIT_MODELS",
    "DAMAGED",
    "DEFAULT_SAMPLING",
    "FASTEST_PACE",
    "LAB_MODEL",
    "LANGUAGES",
    "MAX_SPEAKERS",
    "MEGABYTE",
    "NO_SPEAKERS",
    "NO_TEXT",
    "OPENAI_VOICES",
    "RATE",
    "ROLES",
    "SAMPLING_RANGES",
    "SWEEP_STEPS",
    "UNCLEAR",
    "BadArgument",
    "Bookmark",
    "Bundle",
    "Candidate",
    "Capability",
    "Captions",
    "Case",
    "CheckedModel",
    "Detail",
    "Dismissed",
    "Evaluation",
    "Floats",
    "Heard",
    "Interval",
    "LabPrompt",
    "Listener",
    "MessageRole",
    "Model",
    "ModelInfo",
    "ModelPool",
    "Overlap",
    "Part",
    "PatchUnit",
    "PcmFormat",
    "Placeholder",
    "Position",
    "PromptFile",
    "Resampler",
    "Role",
    "Routing",
    "SampledToken",
    "Scores",
    "Shares",
    "SoundEncoder",
    "SoundFormat",
    "Speech",
    "SpeechEvent",
    "SpeechExample",
    "SpeechResumed",
    "SpeechStarted",
    "Tab",
    "TextEvent",
    "TurnEnded",
    "TurnEvent",
    "TurnRules",
    "VisionExample",
    "address_of",
    "check_recording_start",
    "clock",
    "compression_ratio",
    "decode_text",
    "examine",
    "export",
    "letters",
    "load_vector",
    "loops",
    "named_text",
    "needs_times",
    "parse_definitions",
    "parse_json",
    "parse_subtitles",
    "read_prompts",
    "retimed",
    "role_of",
    "save_rows",
    "save_steering",
    "single_spaced",
    "space_between",
    "split_prompt",
    "split_words",
    "stretched",
    "unsupported",
    "visitor_at",
    "with_inaudible",
    "with_turns",
]
