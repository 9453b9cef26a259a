"""Everything that the lab's form holds, and the file that it is saved as. docs/lab.md describes the format."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from engines import BadInput, Experiment, Limits, Lora, TooLarge
from engines.internal import parse_definitions, parse_json

FORMAT = "quartet-experiment"
VERSION = 1
MAX_FILES = 200

View = Literal["answers", "lens", "attention", "patching", "steering"]


@dataclass(frozen=True)
class LabSetup:
    """One experiment, apart from its files. Each view reads the fields that it needs."""

    prompt: str = ""
    slots: str = ""  # lines of `name = formula`
    weight: float = 0.7
    raw: bool = False
    model: str = ""
    view: View = "answers"
    layer: int = 16
    pin: str = ""
    position: int = -1
    head: int = 0  # 0: the mean of them all
    other_prompt: str = ""
    positive: str = ""  # an example on each line
    negative: str = ""
    vector_file: str = ""  # used instead of the examples
    strength: float = 1.0
    lora: str = ""
    lora_strength: float = 1.0

    def experiment(self, files: Mapping[str, Path], prompt: str | None = None) -> Experiment:
        slots = parse_definitions(self.slots)
        return Experiment(self.prompt if prompt is None else prompt, slots, files, self.weight, self.raw)

    @property
    def examples(self) -> tuple[list[str], list[str]]:
        return _lines(self.positive), _lines(self.negative)

    @property
    def loras(self) -> list[Lora]:
        return [Lora(self.lora, self.lora_strength)] if self.lora else []


FIELDS = tuple(field.name for field in fields(LabSetup))
_ADAPTER = TypeAdapter(LabSetup)


def read_setup(values: Mapping[str, object]) -> LabSetup:
    """An empty control stands for its field's default."""
    try:
        return _ADAPTER.validate_python({name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"Bad value for {first['loc'][0]}: {first['msg']}.") from None


def save_setup(setup: LabSetup, files: Mapping[str, Path]) -> bytes:
    encoded = {name: base64.b64encode(path.read_bytes()).decode() for name, path in files.items()}
    saved = {"format": FORMAT, "version": VERSION, **asdict(setup), "files": encoded}
    return json.dumps(saved, indent=2, ensure_ascii=False).encode(errors="replace")


def open_setup(data: bytes, limits: Limits) -> tuple[LabSetup, dict[str, bytes]]:
    saved = parse_json(data, limits, "The file")
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise BadInput("The file is not a saved experiment.")
    if saved.get("version") != VERSION:
        raise BadInput(f"This experiment has format version {saved.get('version')}; this Quartet reads {VERSION}.")
    try:
        files = {Path(name).name: base64.b64decode(text) for name, text in saved.get("files", {}).items()}
    except (AttributeError, TypeError, ValueError):
        raise BadInput("The experiment's files are damaged.") from None
    if len(files) > MAX_FILES:
        raise TooLarge(f"The experiment holds {len(files):,} files; the limit is {MAX_FILES}.")
    if any(name in ("", "..") or "\0" in name or len(name.encode(errors="replace")) > 255 for name in files):
        raise BadInput("One of the experiment's files has an impossible name.")
    return read_setup(saved), files


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]
