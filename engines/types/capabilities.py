"""What a model can do. The page shows, and a worker accepts, only that."""

from enum import StrEnum, auto


class Capability(StrEnum):
    """Its value is the word that `/v1/models` lists and a refusal names: for an option, that option's own name."""

    # Kinds of request, and of parts in a prompt.
    COMPLETIONS = auto()
    EMBEDDINGS = auto()
    INPUT_EMBEDDINGS = auto()
    TOKEN_IDS = auto()
    PROMPT_EMBEDS = auto()
    IMAGES = auto()

    # Options of an answer.
    TOOLS = auto()
    REASONING = auto()
    N = auto()
    ECHO = auto()
    CONTINUE_FINAL_MESSAGE = auto()

    # Fields of Sampling.
    MAX_TOKENS = auto()
    SEED = auto()
    TEMPERATURE = auto()
    TOP_K = auto()
    TOP_P = auto()
    MIN_P = auto()
    TYPICAL_P = auto()
    XTC_PROBABILITY = auto()
    XTC_THRESHOLD = auto()
    MIROSTAT = auto()
    MIROSTAT_TAU = auto()
    MIROSTAT_ETA = auto()
    REPEAT_PENALTY = auto()
    REPEAT_LAST_N = auto()
    FREQUENCY_PENALTY = auto()
    PRESENCE_PENALTY = auto()
    LOGIT_BIAS = auto()
    LOGPROBS = auto()
    GRAMMAR = auto()
    JSON_SCHEMA = auto()
    STEERING = auto()
    LORA = auto()
    ABLATE = auto()
    REPEATABLE = auto()

    # Looking inside.
    HIDDEN_STATES = auto()
    PATCHING = auto()

    # Fields of SpeechOptions.
    LANGUAGE = auto()
    TRANSLATE = auto()
    PROMPT = auto()
    BEAM_SIZE = auto()
    VOICE_DETECTION = auto()
    TRACK = auto()

    # What a transcript holds.
    WORDS = auto()
    SPEAKER_TURNS = auto()


Capabilities = frozenset[Capability]
