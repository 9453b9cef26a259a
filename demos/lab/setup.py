"""Everything that the lab's form holds, and the file that it is saved as. docs/lab.md describes the format."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import TypeAdapter, ValidationError

from engines import BadInput, Experiment, Limits, Lora, TooLarge
from engines.internal import BadArgument, PatchUnit, Placeholder, parse_definitions, parse_json, split_prompt

FORMAT = "quartet-experiment"
VERSION = 2
MAX_FILES = 200

View = Literal["answers", "lens", "attention", "patching", "steering"]
# The other fields are read by every view.
_READ_BY: dict[str, tuple[View, ...]] = {
    "layer": ("lens", "steering"),
    "pin": ("lens",),
    **dict.fromkeys(("position", "head"), ("attention",)),
    **dict.fromkeys(("other_prompt", "by", "source_answer", "target_answer"), ("patching",)),
    **dict.fromkeys(("positive", "negative", "vector_file", "strength", "lora", "lora_strength"), ("steering",)),
}


@dataclass(frozen=True)
class LabSetup:
    """One experiment, apart from its files. Each view reads the fields that it needs."""

    prompt: str = ""
    slots: str = ""  # lines of `name = formula`
    weight: float = 0.7
    raw: bool | None = None  # None: as the view suits
    model: str = ""
    beside: str = ""  # a second model, of the same shape
    ablate: str = ""  # names such as 9.9 and mlp.3
    view: View = "answers"
    layer: int = 16
    pin: str = ""
    position: int = -1
    head: str = "0"  # such as 9.6; a block alone means the mean of its heads
    other_prompt: str = ""
    by: PatchUnit = "state"
    source_answer: str = ""  # both empty: each prompt's likeliest token
    target_answer: str = ""
    positive: str = ""  # an example on each line
    negative: str = ""
    vector_file: str = ""  # used instead of the examples
    strength: float = 1.0
    lora: str = ""
    lora_strength: float = 1.0

    @staticmethod
    def views_of(field: str) -> tuple[View, ...]:
        return _READ_BY.get(field, get_args(View))

    def experiment(self, files: Mapping[str, Path], prompt: str | None = None) -> Experiment:
        prompt = self.prompt if prompt is None else prompt
        return Experiment(prompt, parse_definitions(self.slots), files, self.weight, self.is_raw, ablate=self.ablated)

    @property
    def has_slots(self) -> bool:
        return any(isinstance(part, Placeholder) for part in split_prompt(self.prompt))

    @property
    def has_picture(self) -> bool:
        return self.has_slots and "image(" in self.slots

    @property
    def is_raw(self) -> bool:
        """Left open, a view of the next token takes a sentence as it stands. A picture needs the template."""
        looks_inside = self.view not in ("answers", "steering")
        return looks_inside and not self.has_picture if self.raw is None else self.raw

    @property
    def ablated(self) -> list[str]:
        return re.findall(r"[^\s,;]+", self.ablate)

    @property
    def block_and_head(self) -> tuple[int, int | None]:
        found = re.fullmatch(r"\s*([0-9]{1,9})(?:\.([0-9]{1,9}))?\s*", self.head)
        if not found:
            raise BadArgument(
                "Write a head as 9.6, for block 9 and head 6, or a block alone. Both count from 0.", "head"
            )
        return int(found[1]), int(found[2]) if found[2] else None

    @property
    def answers(self) -> list[str] | None:
        named = [answer for answer in (self.source_answer, self.target_answer) if answer]
        if len(named) == 1:
            raise BadArgument("Name both answers, or neither.", "answers")
        return named or None

    @property
    def examples(self) -> tuple[list[str], list[str]]:
        return _lines(self.positive), _lines(self.negative)

    @property
    def loras(self) -> list[Lora]:
        return [Lora(self.lora, self.lora_strength)] if self.lora and self.view == "steering" else []


FIELDS = tuple(field.name for field in fields(LabSetup))
_ADAPTER = TypeAdapter(LabSetup)


def read_setup(values: Mapping[str, object]) -> LabSetup:
    """A null stands for its field's default."""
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
    if saved.get("version") not in (1, VERSION):
        raise BadInput(
            f"This experiment has format version {saved.get('version')}; this Quartet reads 1 and {VERSION}."
        )
    try:
        files = {Path(name).name: base64.b64decode(text) for name, text in saved.get("files", {}).items()}
    except (AttributeError, TypeError, ValueError):
        raise BadInput("The experiment's files are damaged.") from None
    if len(files) > MAX_FILES:
        raise TooLarge(f"The experiment holds {len(files):,} files; the limit is {MAX_FILES}.")
    if any(name in ("", "..") or "\0" in name or len(name.encode(errors="replace")) > 255 for name in files):
        raise BadInput("One of the experiment's files has an impossible name.")
    return read_setup(_from_version_1(saved) if saved["version"] == 1 else saved), files


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """It took the attention's block from `layer`, and counted both that and `head` from 1, with 0 for the mean."""
    layer = read_setup({"layer": saved.get("layer")}).layer
    head = saved.get("head") or 0
    if not isinstance(head, int | float) or not 0 <= head < 10**6:
        raise BadInput("Bad value for head: it should be a number from 0.")
    block = max(layer - 1, 0)
    return saved | {"head": f"{block}.{int(head) - 1}" if head >= 1 else str(block), "raw": saved.get("raw") or False}


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]
