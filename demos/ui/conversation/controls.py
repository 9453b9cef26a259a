"""The controls of a conversation's settings: one for each that the model honours, starting from its own default."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel

from engines import Limits, Sampling
from engines.internal import DEFAULT_SAMPLING, SAMPLING_RANGES, Capability, ModelInfo, parse_json

# A small model can repeat itself for minutes, so the page ends an answer sooner than the API does.
MAX_TOKENS = 1024
RIVALS = 4  # shown for each token in the coloured view

Value = bool | int | float | str | None


class Control(BaseModel):
    """How the page shows one field of Sampling, or of ConversationSettings."""

    name: str
    label: str
    kind: Literal["slider", "checkbox", "number", "text", "choice"] = "slider"
    group: Literal["pictures", "basic", "more"] = "more"
    default: Value = None
    hint: str = ""
    lowest: float = 0
    highest: float = 1
    step: float = 0.01
    choices: list[tuple[str, Value]] = []  # labels and values


DETAIL = Control(
    name="detail",
    label="Detail",
    kind="choice",
    group="pictures",
    choices=[("Auto", "auto"), ("Quick", "low"), ("Close", "high")],
    hint="Auto is quick for photographs, and looks closely at small print.",
)
COMPARE = Control(name="compare", label="Compare with earlier pictures", kind="checkbox", group="pictures")
SYSTEM = Control(
    name="system", label="System prompt", kind="text", group="basic", default="", hint="Empty uses the model's default."
)
# Whether a model reasons unasked is up to its template, so that is a third position.
THINKING = Control(
    name="thinking",
    label="Reasoning",
    kind="choice",
    group="basic",
    choices=[("The model's default", None), ("On", True), ("Off", False)],
)
SAMPLING = (
    Control(name="temperature", label="Temperature", highest=2, step=0.05, group="basic"),
    Control(name="max_tokens", label="Longest answer, in tokens", lowest=1, highest=4096, step=1, group="basic"),
    Control(name="logprobs", label="Colour tokens by probability", kind="checkbox", group="basic"),
    Control(name="top_k", label="Top-k (0 is off)", highest=200, step=1),
    Control(name="top_p", label="Top-p"),
    Control(name="min_p", label="Min-p"),
    Control(name="typical_p", label="Typical-p"),
    Control(name="xtc_probability", label="XTC probability"),
    Control(name="mirostat", label="Mirostat version (0 is off)", highest=2, step=1),
    Control(name="repeat_penalty", label="Repeat penalty", lowest=1, highest=2),
    Control(name="frequency_penalty", label="Frequency penalty", lowest=-2, highest=2, step=0.05),
    Control(name="presence_penalty", label="Presence penalty", lowest=-2, highest=2, step=0.05),
    Control(name="seed", label="Seed (empty is random)", kind="number"),
    Control(name="stop", label="Stop strings, one on each line", kind="text"),
    Control(name="json_schema", label="JSON schema for the answer", kind="text"),
    Control(name="grammar", label="GBNF grammar for the answer", kind="text"),
)
ALWAYS = {"max_tokens", "stop", "seed"}


def shown_controls(
    info: ModelInfo | None, tab_defaults: Sampling, limits: Limits, *, with_pictures: bool
) -> list[Control]:
    """`info` is None while the model has yet to load."""
    shown = [DETAIL, COMPARE] if with_pictures else []
    if not (info and info.base_model):
        shown.append(SYSTEM)
    if not info:
        return shown
    if Capability.REASONING in info.capabilities:
        shown.append(THINKING)
    neutral = {name: bounds.neutral for name, bounds in SAMPLING_RANGES.items()}
    defaults = neutral | info.sampling.over(DEFAULT_SAMPLING).given() | _page_defaults(info, tab_defaults, limits)
    for control in map(Control.model_copy, _honoured(info)):
        if control.kind == "slider":
            control.default = defaults[control.name]
            control.highest = max(control.highest, defaults[control.name] or 0)
        if control.name == "max_tokens":
            control.highest = min(control.highest, limits.output_tokens)
        shown.append(control)
    return shown


def chosen_sampling(changed: Mapping[str, Any], info: ModelInfo, tab_defaults: Sampling, limits: Limits) -> Sampling:
    """What the visitor changed, less any that was set for another model and that this one lacks."""
    given = {control.name: changed[control.name] for control in _honoured(info) if control.name in changed}
    schema = str(given.get("json_schema", "")).strip()
    parsed: dict[str, Any] = {
        "stop": tuple(filter(None, str(given.get("stop", "")).splitlines())),
        "logprobs": RIVALS if given.get("logprobs") else None,
        "grammar": str(given.get("grammar", "")).strip() or None,
        "json_schema": parse_json(schema, limits, "The schema") if schema else None,
    }
    return Sampling(**_page_defaults(info, tab_defaults, limits) | given | parsed)


def _honoured(info: ModelInfo) -> list[Control]:
    return [control for control in SAMPLING if control.name in ALWAYS or control.name in info.capabilities]


def _page_defaults(info: ModelInfo, tab_defaults: Sampling, limits: Limits) -> dict[str, Any]:
    max_tokens = tab_defaults.max_tokens or info.sampling.max_tokens or MAX_TOKENS
    return tab_defaults.given() | {"max_tokens": min(max_tokens, limits.output_tokens)}
