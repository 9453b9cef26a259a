"""The default models, and what is known to make them answer well."""

DEFAULT_CHAT = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_SPEECH = "openai/whisper-base"

DEFAULT_QUANT = "Q8_0"

# By a part of the model's name. Under its template's own system prompt, SmolLM2 refuses most plain questions.
SYSTEM_PROMPTS = {"smollm2": "You are a helpful assistant."}


def system_prompt(name: str) -> str:
    """The system prompt for callers who send none; empty leaves it to the model's template."""
    return next((prompt for part, prompt in SYSTEM_PROMPTS.items() if part in name.lower()), "")
