"""The Vocabulary of a model that comes with Hugging Face's tokenizer.json."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from engines.models.convert.checkpoint import read_json
from engines.models.pieces import byte_level_bytes, piece_bytes
from engines.types.errors import Unavailable


class JsonVocabulary:
    """Reads the tokenizer, and its special tokens from the configs beside it."""

    def __init__(self, side_files: Mapping[str, Path]) -> None:
        from tokenizers import Tokenizer

        if "tokenizer.json" not in side_files:
            raise Unavailable("The model's tokenizer.json is missing.")
        try:
            definition = Tokenizer.from_file(side_files["tokenizer.json"])
            definition.padding = None
            definition.truncation = None
            self._tokenizer = definition.compile()
        except ValueError:
            raise Unavailable("tokenizer.json is truncated or not a tokenizer.") from None
        self._byte_level = "ByteLevel" in json.dumps(read_json(side_files["tokenizer.json"]).get("decoder"))
        self._added = self._tokenizer.added_tokens
        self.size = max(self._tokenizer.get_vocab().values()) + 1
        self.control_tokens = {token.content: number for number, token in self._added.items() if token.special}

        configs = {name: read_json(path) for name, path in side_files.items() if name.endswith("config.json")}
        tokenizer_config = configs.get("tokenizer_config.json", {})
        self.bos = self._named(tokenizer_config, "bos")
        self.eos = self._named(tokenizer_config, "eos")
        self._ends = {*_end_tokens(configs), self.eos}
        if self.eos is None:
            self.eos = next(_end_tokens(configs), None)
        self.adds_bos = self._tokenizer.encode("a").ids[:1] == [self.bos]

    def encode(self, text: str, *, special: bool = False) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=not special).ids

    def piece(self, token: int, *, special: bool = False) -> bytes:
        added = self._added.get(token)
        if added:
            return added.content.encode() if special or not added.special else b""
        text = self._tokenizer.id_to_token(token) or ""
        return byte_level_bytes(text) if self._byte_level else piece_bytes(text)

    def ends_text(self, token: int) -> bool:
        return token in self._ends

    def _named(self, config: Mapping[str, Any], kind: str) -> int | None:
        token = config.get(f"{kind}_token")
        text = token["content"] if isinstance(token, dict) else token
        return self._tokenizer.token_to_id(text) if text else None


def _end_tokens(configs: Mapping[str, Mapping[str, Any]]) -> Iterator[int]:
    for name, config in configs.items():
        ends = (config.get("model", {}) if name == "genai_config.json" else config).get("eos_token_id")
        yield from [ends] if isinstance(ends, int) else ends or []
