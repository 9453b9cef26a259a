"""The default models, and what is known to make them answer well."""

import re

DEFAULT_CHAT = "ibm-granite/granite-4.0-350m"
LAB_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"  # the lab's examples are tuned to it
LAB_MODEL_WIDTH = 960  # so that its rows are recognised before it has been fetched
CIRCUIT_MODELS = ("openai-community/gpt2:F16", "openai-community/gpt2:Q4_K_M")  # for the lab's examples alone
DEFAULT_CHATS = (DEFAULT_CHAT, LAB_MODEL)
# Chat clients send their own tools with every message, and Open WebUI's alone take about 4,800 tokens.
DEFAULT_CHAT_CONTEXT = 8192
DEFAULT_CHAT_CELLS = 12_288  # so that one full conversation leaves room for others
DEFAULT_VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_SPEECH = "openai/whisper-base"
DEFAULT_EMBEDDING = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEFAULT_SPEAKERS = "onnx-community/wespeaker-voxceleb-resnet34-LM"
DEFAULT_VOICES = ("rhasspy/piper-voices:en_US-ljspeech-medium",)

DEFAULT_QUANT = "Q8_0"

# Under its template's own system prompt, SmolLM2 refuses most plain questions. It is told by that template, which
# its fine-tunes keep whatever they are called, and by its name only where the template is out of sight.
_SMOLLM2 = re.compile(r"system\s+You are a helpful AI assistant named SmolLM,|\A[^{]*smollm2", re.IGNORECASE)


def system_prompt(template_or_name: str) -> str:
    """The system prompt for callers who send none; empty leaves it to the model's template."""
    return "You are a helpful assistant." if _SMOLLM2.search(template_or_name.replace("\\n", "\n")) else ""


def embedding_prefixes(name: str) -> dict[str | None, str]:
    """By purpose, for a model whose files leave them out. E5's makers give theirs only on its card."""
    is_e5 = re.search(r"e5-(small|base|large)(?!-instruct)", name.lower())
    return {"query": "query: ", "document": "passage: "} if is_e5 else {}
