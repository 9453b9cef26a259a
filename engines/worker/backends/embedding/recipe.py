"""How an encoder's states become one vector, as sentence-transformers records it beside the weights."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engines.models.convert.checkpoint import read_json
from engines.types import catalogue
from engines.types.errors import Unavailable
from engines.types.messages import Floats

# Each takes one text's states, [tokens, width].
POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "mean": lambda states: states.mean(axis=0),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "lasttoken": lambda states: states[-1],
}
# Older files have a switch for each kind. Dividing by the root of the length gives the mean's direction.
_SWITCHES = {"mean_tokens": "mean", "mean_sqrt_len_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
_MODULES = ("Transformer", "Pooling", "Normalize")


@dataclass(frozen=True)
class EmbeddingRecipe:
    pooling: str | None  # a key of POOLINGS; None where the files do not say
    max_tokens: int | None
    prefixes: Mapping[str | None, str]  # by purpose. The model's default is under None.


def read_recipe(name: str, side_files: Mapping[str, Path]) -> EmbeddingRecipe:
    def settings(file: str) -> dict[str, Any]:
        return read_json(side_files[file]) if file in side_files else {}

    if "modules.json" in side_files:
        _check_modules(side_files["modules.json"])
    return EmbeddingRecipe(
        pooling=_pooling(settings("1_Pooling/config.json")),
        max_tokens=settings("sentence_bert_config.json").get("max_seq_length"),
        prefixes=_prefixes(settings("config_sentence_transformers.json")) or catalogue.embedding_prefixes(name),
    )


def pooled(states: Floats, pooling: str) -> Floats:
    """[width], of unit length."""
    return unit(POOLINGS[pooling](states))


def unit(vector: Floats) -> Floats:
    return vector / np.float32(np.linalg.norm(vector) or 1)


def _check_modules(path: Path) -> None:
    for module in json.loads(path.read_bytes()):
        kind = module["type"].rpartition(".")[2]
        if kind not in _MODULES:
            raise Unavailable(f"The model has a {kind} layer after its encoder, which Quartet cannot run.")


def _pooling(config: Mapping[str, Any]) -> str | None:
    switches = (key.removeprefix("pooling_mode_") for key in config if key.startswith("pooling_mode_") and config[key])
    named = config.get("pooling_mode") or [_SWITCHES.get(switch, switch) for switch in switches]
    kind = named if isinstance(named, str) else " and ".join(named)
    if kind and kind not in POOLINGS:
        raise Unavailable(f"The model pools by {kind}. Quartet knows {', '.join(POOLINGS)}.")
    if config.get("include_prompt") is False:
        raise Unavailable("The model leaves its prefix out of the pooling, which Quartet cannot do.")
    return kind or None


def _prefixes(config: Mapping[str, Any]) -> dict[str | None, str]:
    prompts = config.get("prompts") or {}
    prefixes = {
        None: prompts.get(config.get("default_prompt_name")),
        "query": prompts.get("query"),
        "document": prompts.get("document") or prompts.get("passage"),
    }
    return {purpose: prefix for purpose, prefix in prefixes.items() if prefix}
