"""The names of hosted models that clients have built in. Each means this server's default model of its kind."""

import re
from difflib import get_close_matches

from engines import BadInput, Quartet

# By role. Whole families, since each release of a client has a newer default. Models with open weights, such as gpt2,
# gpt-oss and whisper-large-v3, are left out: whoever names one of those wants that very model.
HOSTED_NAMES = {
    "chat": r"(gpt-[3-9]|gpt-realtime|chatgpt-|o[1-9]\b|codex-|claude-|davinci-|babbage-).*",
    "embedding": r"text-embedding-.*",
    "reranker": r"(rerank-|jina-reranker-).*",
    "speech": r"whisper-1|gpt-.*(transcribe|whisper).*",
    "voice": r"tts-1.*|gpt-.*tts.*",
}
MISSPELT = 0.8  # how alike two names are, by difflib's ratio, when a letter or two differ
LONGEST_NAME = 100


def own_name(quartet: Quartet, name: str | None, role: str) -> str | None:
    """`role` for a hosted model's name. Any other name is left as it is, for the engines to find or to refuse.

    A remote model may itself have such a name. That name, or a misspelling of it, never means the default.
    """
    if not name or len(name) > LONGEST_NAME or not re.fullmatch(HOSTED_NAMES[role], name):
        return name
    served = [model.name for model in quartet.pool.models if re.fullmatch(HOSTED_NAMES[role], model.name)]
    return name if get_close_matches(name, served, cutoff=MISSPELT) else role


def chat_name(quartet: Quartet, name: str | None, *, with_ids: bool) -> str | None:
    """For a request that may hold token ids. Those of a hosted model's tokenizer would mean other tokens here."""
    own = own_name(quartet, name, "chat")
    if own != name and with_ids:
        raise BadInput(
            f"Token ids and logit_bias are of one tokenizer, and {name} is not served. Name a model that is."
        )
    return own
