"""The sampling controls: one for each parameter that the model honours, starting from the model's own default."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from engines import Limits, Sampling
from engines.internal import DEFAULT_SAMPLING, SAMPLING_RANGES, ModelInfo, parse_json

# A small model can repeat itself for minutes, so the page ends an answer sooner than the API does.
MAX_TOKENS = 1024
RIVALS = 4  # shown for each token in the coloured view


@dataclass(frozen=True)
class Control:
    """How the page shows one field of Sampling."""

    name: str
    label: str
    kind: Literal["slider", "checkbox", "number", "text"] = "slider"
    lowest: float = 0
    highest: float = 1
    step: float = 0.01
    basic: bool = False  # the others are under "More sampling"


CONTROLS = (
    Control("temperature", "Temperature", highest=2, step=0.05, basic=True),
    Control("max_tokens", "Longest answer, in tokens", lowest=1, highest=4096, step=1, basic=True),
    Control("logprobs", "Colour tokens by probability", "checkbox", basic=True),
    Control("top_k", "Top-k (0 is off)", highest=200, step=1),
    Control("top_p", "Top-p"),
    Control("min_p", "Min-p"),
    Control("typical_p", "Typical-p"),
    Control("xtc_probability", "XTC probability"),
    Control("mirostat", "Mirostat version (0 is off)", highest=2, step=1),
    Control("repeat_penalty", "Repeat penalty", lowest=1, highest=2),
    Control("frequency_penalty", "Frequency penalty", lowest=-2, highest=2, step=0.05),
    Control("presence_penalty", "Presence penalty", lowest=-2, highest=2, step=0.05),
    Control("seed", "Seed (empty is random)", "number"),
    Control("stop", "Stop strings, one on each line", "text"),
    Control("json_schema", "JSON schema for the answer", "text"),
    Control("grammar", "GBNF grammar for the answer", "text"),
)
ALWAYS = {"max_tokens", "stop", "seed"}


def shown_controls(info: ModelInfo, tab_defaults: Sampling, limits: Limits) -> list[dict[str, Any]]:
    neutral = {name: bounds.neutral for name, bounds in SAMPLING_RANGES.items()}
    defaults = neutral | info.sampling.over(DEFAULT_SAMPLING).given() | _page_defaults(info, tab_defaults, limits)
    shown = []
    for control in _honoured(info):
        fields = asdict(control)
        if control.kind == "slider":
            fields["default"] = defaults[control.name]
            fields["highest"] = max(control.highest, fields["default"] or 0)
        if control.name == "max_tokens":
            fields["highest"] = min(fields["highest"], limits.output_tokens)
        shown.append(fields)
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
    return [control for control in CONTROLS if control.name in ALWAYS or control.name in info.capabilities]


def _page_defaults(info: ModelInfo, tab_defaults: Sampling, limits: Limits) -> dict[str, Any]:
    max_tokens = tab_defaults.max_tokens or info.sampling.max_tokens or MAX_TOKENS
    return tab_defaults.given() | {"max_tokens": min(max_tokens, limits.output_tokens)}
