"""A tokenizer, its special tokens and its chat template as GGUF metadata."""

import re

import gguf
from gguf import TokenType

from engines.models.convert.checkpoint import Checkpoint, chat_template
from engines.models.convert.tokenizer import Tokenizer, read_tokenizer, special_text
from engines.models.pieces import COMPOSES_KEY, LEADING_SPACE_KEY

# If a model's name matches, llama.cpp drops the white space after special tokens, and needs these four to exist.
_PHI3_NAME = re.compile("(phi)-?(3)", re.IGNORECASE)
_PHI3_TOKENS = {"<unk>", "<s>", "</s>", "<|endoftext|>"}


def add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Checkpoint, size: int) -> None:
    """`size` is the number of rows in the token table, which is often padded beyond the last token.

    This also adds the model's name, since llama.cpp tokenizes by it.
    """
    tokenizer = read_tokenizer(checkpoint)
    template = chat_template(checkpoint.side_files)
    known = {number: text for text, number in tokenizer.ids.items()}
    texts = [known.get(number, f"[PAD{number}]") for number in range(size)]
    types = [tokenizer.types.get(n, TokenType.NORMAL) if n in known else TokenType.UNUSED for n in range(size)]

    writer.add_name(_model_name(checkpoint.name, tokenizer))
    if tokenizer.splitter:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(tokenizer.splitter)
        writer.add_token_merges(tokenizer.merges)
    else:
        lowest = min(tokenizer.scores.values(), default=0) - 1
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([float(tokenizer.scores.get(text, lowest)) for text in texts])
        writer.add_add_space_prefix(_adds_space(tokenizer, chats=bool(template)))
        writer.add_bool(LEADING_SPACE_KEY, tokenizer.space_prefix == "first" and bool(template))
    writer.add_bool(COMPOSES_KEY, tokenizer.composes)
    writer.add_token_list(texts)
    writer.add_token_types(types)
    _add_special_tokens(writer, checkpoint, tokenizer)
    if template:
        writer.add_chat_template(template)


def _model_name(name: str, tokenizer: Tokenizer) -> str:
    """The checkpoint's name, changed if need be so that it says Phi-3 exactly when the tokenizer is Phi-3's."""
    if "<|user|>" in tokenizer.strips_after and tokenizer.ids.keys() >= _PHI3_TOKENS:
        return name if _PHI3_NAME.search(name) else f"{name} (Phi-3)"
    return _PHI3_NAME.sub(r"\1 \2", name)


def _adds_space(tokenizer: Tokenizer, *, chats: bool) -> bool:
    """llama.cpp puts a space before every run of text or before none.

    For a tokenizer that wants one at the very start only, none is right in a chat, which starts with a special token,
    and every run is right in a plain text, which is one run. A chat model's plain texts get their space from Quartet.
    """
    if tokenizer.space_prefix == "first":
        return not chats
    return tokenizer.space_prefix == "always"


def _add_special_tokens(writer: gguf.GGUFWriter, checkpoint: Checkpoint, tokenizer: Tokenizer) -> None:
    def token_id(role: str, text: str | None) -> int | None:
        number = tokenizer.ids.get(text) if text else checkpoint.config.get(f"{role}_token_id")
        return number if isinstance(number, int) and number >= 0 else None

    bos = token_id("bos", tokenizer.first_token or special_text(checkpoint, "bos"))
    eos = token_id("eos", special_text(checkpoint, "eos"))
    unknown = token_id("unk", special_text(checkpoint, "unk"))
    if bos is not None:
        writer.add_bos_token_id(bos)
    if unknown is not None:
        writer.add_unk_token_id(unknown)
    writer.add_add_bos_token(tokenizer.first_token is not None and bos is not None)

    if suppressed := checkpoint.json("generation_config.json").get("suppress_tokens"):
        writer.add_array("tokenizer.ggml.suppress_tokens", suppressed)

    # A chat model often ends its turn with another token than the one that ends a text. GGUF has room for three.
    listed = checkpoint.json("generation_config.json").get("eos_token_id", checkpoint.config.get("eos_token_id"))
    stops = [eos, *listed] if isinstance(listed, list) else [eos]
    distinct = [stop for stop in dict.fromkeys(stops) if stop is not None]
    adders = (writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id)
    for add, stop in zip(adders, distinct, strict=False):
        add(stop)
