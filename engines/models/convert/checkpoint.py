"""A Hugging Face checkpoint, read one tensor at a time."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16, the type of most checkpoints)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from engines.types.errors import Unavailable


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise Unavailable(f"{path.name} is truncated or not JSON.")
    return value


def chat_template(side_files: Mapping[str, Path]) -> str:
    """Empty for a base model, which has none."""
    if path := side_files.get("chat_template.jinja"):
        return path.read_text(encoding="utf-8")
    for name in ("tokenizer_config.json", "chat_template.json"):
        template = read_json(side_files[name]).get("chat_template") if name in side_files else None
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}.get("default")
        if template:
            return str(template)
    return ""


class Checkpoint:
    """A model's side files, and the names and shapes of the tensors in its safetensors shards."""

    def __init__(
        self, name: str, side_files: Mapping[str, Path], shards: Sequence[Path], report: Callable[[float], None]
    ) -> None:
        self.name = name
        self.side_files = side_files
        self.report = report  # takes the fraction converted
        self.config = self.json("config.json")
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._shards: dict[str, Path] = {}
        for shard in shards:
            try:
                with safe_open(shard, "numpy") as file:
                    for tensor in file.keys():  # noqa: SIM118  (not a mapping)
                        self.shapes[tensor] = tuple(file.get_slice(tensor).get_shape())
                        self._shards[tensor] = shard
            except SafetensorError:
                raise Unavailable(f"{shard.name} is truncated or not a safetensors file.") from None

    def json(self, name: str) -> dict[str, Any]:
        """A side file's contents; empty when the checkpoint has none."""
        return read_json(self.side_files[name]) if name in self.side_files else {}

    def tensor(self, name: str) -> NDArray[np.float32]:
        # Reopening unmaps the pages already read, so memory stays at one tensor.
        with safe_open(self._shards[name], "numpy") as file:
            return np.asarray(file.get_tensor(name), dtype=np.float32)
