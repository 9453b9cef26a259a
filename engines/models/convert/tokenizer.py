"""A checkpoint's tokenizer, from tokenizer.json, or else tokenizer.model, or else vocab.json and merges.txt."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from gguf import TokenType

from engines.models.convert.checkpoint import Checkpoint
from engines.models.pieces import BYTE_TOKEN, SPACE
from engines.types.errors import Unavailable

Json = dict[str, Any]
SpacePrefix = Literal["always", "first", "never"]  # a space goes before each run of text, the first run, or none

# llama.cpp has its rules for splitting words built in, by name. Each is told by a part of the regular expression.
SPLITTERS = {
    r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*": "llama-bpe",
    r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*": "qwen2",
    r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*": "qwen35",
    r"\p{M}]*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*": "tekken",
    r"'d)?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*": "gpt-4o",
}


@dataclass
class Tokenizer:
    """What llama.cpp needs of a BPE tokenizer. It is byte-level if it has a splitter, and SentencePiece's if not."""

    ids: dict[str, int]
    types: dict[int, TokenType] = field(default_factory=dict)  # of the tokens that are not normal
    first_token: str | None = None  # put before every text
    strips_after: set[str] = field(default_factory=set)  # tokens that swallow the white space after them
    composes: bool = False  # letters and their accents, as NFC
    # Byte-level
    splitter: str | None = None
    merges: list[str] = field(default_factory=list)
    # SentencePiece
    scores: dict[str, float] = field(default_factory=dict)  # the pair whose union scores highest is joined first
    space_prefix: SpacePrefix = "never"

    def add(self, text: str, number: int, *, special: bool, rstrip: bool = False) -> None:
        """Add a token that is matched whole, before the text is split."""
        if rstrip:
            self.strips_after.add(text)
        if not special and SPACE in text and text in self.ids:
            return  # Gemma lists its runs of spaces. llama.cpp would print their U+2581 unless they stay normal.
        self.ids[text] = number
        self.types[number] = TokenType.CONTROL if special else TokenType.USER_DEFINED


def read_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    files = checkpoint.side_files
    if "tokenizer.json" in files:
        return _from_tokenizer_json(checkpoint.json("tokenizer.json"))
    if "tokenizer.model" in files:
        tokenizer = _from_sentencepiece(checkpoint)
    elif "vocab.json" in files and "merges.txt" in files:
        tokenizer = _from_vocab_and_merges(checkpoint)
    else:
        raise Unavailable(f"{checkpoint.name} has no tokenizer.json or tokenizer.model. Add its base model's.")
    specials = json.dumps(checkpoint.json("special_tokens_map.json"))  # holds them in strings, lists and objects
    for text, number in checkpoint.json("added_tokens.json").items():
        tokenizer.add(text, number, special=json.dumps(text) in specials)
    for number, token in checkpoint.json("tokenizer_config.json").get("added_tokens_decoder", {}).items():
        tokenizer.add(token["content"], int(number), special=token["special"], rstrip=token.get("rstrip", False))
    return tokenizer


def special_text(checkpoint: Checkpoint, role: str) -> str | None:
    """The text of the token that has the role "bos", "eos" or "unk", if the tokenizer's settings name one."""
    key = f"{role}_token"
    token = checkpoint.json("tokenizer_config.json").get(key) or checkpoint.json("special_tokens_map.json").get(key)
    return str(token["content"]) if isinstance(token, dict) else token


def _from_tokenizer_json(file: Json) -> Tokenizer:
    model = file.get("model", {})
    if "merges" not in model:
        raise _unsupported(f"it is of the kind {model.get('type')}, not BPE")
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
    steps = [*_steps(file.get("normalizer")), *_steps(file.get("pre_tokenizer"))]
    tokenizer = Tokenizer(ids=model["vocab"], first_token=_first_token(file.get("post_processor")))
    tokenizer.composes = any(step["type"] == "NFC" for step in steps)
    if model.get("byte_fallback"):
        for rank, (left, right) in enumerate(merges):
            tokenizer.scores.setdefault(left + right, -rank)
        tokenizer.space_prefix = _space_prefix(steps)
    else:
        tokenizer.splitter = _splitter(steps, whole_words=model.get("ignore_merges", False))
        tokenizer.merges = [" ".join(pair) for pair in merges]
    for token in file.get("added_tokens", []):
        tokenizer.add(token["content"], token["id"], special=token["special"], rstrip=token.get("rstrip", False))
    if model.get("byte_fallback"):
        tokenizer.types |= {n: TokenType.BYTE for text, n in tokenizer.ids.items() if BYTE_TOKEN.fullmatch(text)}
    return tokenizer


def _from_sentencepiece(checkpoint: Checkpoint) -> Tokenizer:
    # SentencePieceProcessor does not tell which pieces are user-defined, so the file is read as the message it is.
    from google.protobuf.message import DecodeError
    from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec  # type: ignore[attr-defined]

    try:
        model = ModelProto.FromString(checkpoint.side_files["tokenizer.model"].read_bytes())
    except DecodeError:
        raise Unavailable("tokenizer.model is truncated or not a SentencePiece model.") from None
    if model.trainer_spec.model_type != TrainerSpec.BPE or not model.trainer_spec.byte_fallback:
        raise _unsupported("tokenizer.model is not a whole BPE model with byte fallback")
    tokenizer = Tokenizer(ids={piece.piece: number for number, piece in enumerate(model.pieces)})
    for number, piece in enumerate(model.pieces):
        tokenizer.scores[piece.piece] = piece.score
        if piece.type == TokenType.USER_DEFINED:  # GGUF numbers the types as SentencePiece does
            tokenizer.add(piece.piece, number, special=False)
        else:
            tokenizer.types[number] = TokenType(piece.type)
    settings = checkpoint.json("tokenizer_config.json")
    if model.normalizer_spec.add_dummy_prefix and settings.get("add_prefix_space") is not False:
        tokenizer.space_prefix = "always" if settings.get("legacy") else "first"
    if settings.get("add_bos_token", True):
        tokenizer.first_token = special_text(checkpoint, "bos") or model.trainer_spec.bos_piece
    return tokenizer


def _from_vocab_and_merges(checkpoint: Checkpoint) -> Tokenizer:
    """These files do not say how words are split. The tokenizer's class does."""
    settings = checkpoint.json("tokenizer_config.json")
    kind = settings.get("tokenizer_class", "GPT2Tokenizer").removesuffix("Fast")
    splitter = {"GPT2Tokenizer": "gpt-2", "Qwen2Tokenizer": "qwen2"}.get(kind)
    if splitter is None:
        raise _unsupported(f"{kind} comes with no tokenizer.json")
    lines = checkpoint.side_files["merges.txt"].read_text(encoding="utf-8").splitlines()
    merges = [line for line in lines if line and not line.startswith("#version")]
    first_token = special_text(checkpoint, "bos") if settings.get("add_bos_token") else None
    ids = checkpoint.json("vocab.json")
    return Tokenizer(ids=ids, first_token=first_token, composes=splitter == "qwen2", splitter=splitter, merges=merges)


def _steps(stage: Json | None) -> Iterator[Json]:
    """The steps of a normaliser, pre-tokenizer or post-processor, with its sequences unrolled."""
    if stage is None:
        return
    if stage["type"] != "Sequence":
        yield stage
    for step in stage.get("normalizers") or stage.get("pretokenizers") or stage.get("processors") or ():
        yield from _steps(step)


def _first_token(post_processor: Json | None) -> str | None:
    for step in _steps(post_processor):
        if step["type"] == "TemplateProcessing" and "SpecialToken" in step["single"][0]:
            return str(step["single"][0]["SpecialToken"]["id"])
    return None


def _space_prefix(steps: list[Json]) -> SpacePrefix:
    for step in steps:
        if step["type"] == "Prepend":
            return "always"
        if step["type"] == "Metaspace" and step.get("add_prefix_space", True):
            scheme: SpacePrefix = step.get("prepend_scheme", "always")
            return scheme
    return "never"


def _splitter(steps: list[Json], *, whole_words: bool) -> str:
    """With `whole_words`, a word that is a token is taken as it is, whatever the merges would make of it."""
    patterns = [step["pattern"].get("Regex", "") for step in steps if step["type"] == "Split"]
    for sign, name in SPLITTERS.items():
        if any(sign in pattern for pattern in patterns):
            return "dbrx" if name == "llama-bpe" and not whole_words else name
    if any(step.get("individual_digits") for step in steps):
        return "smollm"
    if [step["type"] for step in steps if step["type"] != "NFC"] == ["ByteLevel"]:
        return "gpt-2"
    kinds = json.dumps([step["type"] for step in steps])
    raise _unsupported(f"its way of splitting words, {kinds}, is unknown here")


def _unsupported(cause: str) -> Unavailable:
    return Unavailable(f"Unsupported tokenizer: {cause}. Name a ready-made GGUF file of this model.")
