"""tokenizer.json as GGUF metadata."""

import json
import re
from typing import Any

import gguf
from gguf import TokenType

from engines.models.convert.checkpoint import Checkpoint, chat_template
from engines.types.errors import Unavailable

# llama.cpp has its splitting rules built in, by name. Each is told by a part of the pre-tokenizer's JSON.
SPLITTERS = {
    r"\\p{L}+|\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*": "llama-bpe",
    r"\\p{L}+|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*": "qwen2",
    '"individual_digits": true': "smollm",
}


def add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Checkpoint, size: int) -> None:
    tokenizer, settings = checkpoint.json("tokenizer.json"), checkpoint.json("tokenizer_config.json")
    model = tokenizer.get("model", {})
    if model.get("type") != "BPE":
        raise Unavailable(f"{checkpoint.name} has no tokenizer.json of the BPE kind.")
    added = tokenizer.get("added_tokens", [])
    ids: dict[str, int] = model["vocab"] | {token["content"]: token["id"] for token in added}
    texts = {number: text for text, number in ids.items()}
    kinds = {token["id"]: TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED for token in added}
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]

    if model.get("byte_fallback"):
        # SentencePiece joins the pair with the highest score, which is the merge listed first.
        scores = {left + right: -rank for rank, (left, right) in reversed(list(enumerate(merges)))}
        kinds |= {number: TokenType.BYTE for text, number in ids.items() if re.fullmatch("<0x[0-9A-F]{2}>", text)}
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([float(scores.get(texts.get(number), -len(merges))) for number in range(size)])
        writer.add_add_space_prefix(settings.get("add_prefix_space") is not False)
    else:
        writer.add_tokenizer_model("gpt2")
        splitter = _splitter(tokenizer.get("pre_tokenizer") or {})
        if splitter == "llama-bpe" and not model.get("ignore_merges"):
            splitter = "dbrx"  # splits alike, but does not take a word whole just because it is a token
        writer.add_tokenizer_pre(splitter)
        writer.add_token_merges([" ".join(pair) for pair in merges])
    # The table of embeddings is often padded beyond the last token.
    writer.add_token_list([texts.get(number, f"[PAD{number}]") for number in range(size)])
    writer.add_token_types([kinds.get(n, TokenType.NORMAL if n in texts else TokenType.UNUSED) for n in range(size)])
    _add_special_tokens(writer, checkpoint, ids, json.dumps(tokenizer.get("post_processor"), ensure_ascii=False))
    if template := chat_template(checkpoint.side_files):
        writer.add_chat_template(template)


def _splitter(pre_tokenizer: dict[str, Any]) -> str:
    described = json.dumps(pre_tokenizer)
    for sign, name in SPLITTERS.items():
        if sign in described:
            return name
    if pre_tokenizer.get("type") == "ByteLevel":
        return "gpt-2"
    raise Unavailable("Unsupported tokenizer: its way of splitting words is unknown here. Name a GGUF file.")


def _add_special_tokens(writer: gguf.GGUFWriter, checkpoint: Checkpoint, ids: dict[str, int], ending: str) -> None:
    settings = checkpoint.json("tokenizer_config.json")
    named = {kind: settings.get(f"{kind}_token") for kind in ("bos", "eos", "unk")}
    texts = {kind: token["content"] if isinstance(token, dict) else token for kind, token in named.items()}
    for kind, text in texts.items():
        number = ids.get(text) if text else checkpoint.config.get(f"{kind}_token_id")
        if isinstance(number, int):
            getattr(writer, f"add_{kind}_token_id")(number)
    writer.add_add_bos_token(bool(texts["bos"]) and f'"SpecialToken": {{"id": "{texts["bos"]}"' in ending)
    stops = checkpoint.json("generation_config.json").get("eos_token_id")
    others = [stop for stop in stops if stop != ids.get(texts["eos"] or "")] if isinstance(stops, list) else []
    for add, stop in zip((writer.add_eot_token_id, writer.add_eom_token_id), others, strict=False):
        add(stop)
