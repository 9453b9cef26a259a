"""How the next token is chosen, and when to stop."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from engines.types.errors import BadInput

MAX_STOPS, MAX_STOP_CHARS, MAX_BIASES = 16, 256, 1024

# name: (lowest, highest, the value that has no effect on the answer)
SAMPLING_RANGES: dict[str, tuple[float, float, float | None]] = {
    "max_tokens": (1, math.inf, None),
    "temperature": (0, 5, None),
    "top_k": (0, 2**31 - 1, 0),
    "top_p": (0, 1, 1),
    "min_p": (0, 1, 0),
    "typical_p": (0, 1, 1),
    "xtc_probability": (0, 1, 0),
    "xtc_threshold": (0, 1, None),
    "mirostat": (0, 2, 0),
    "mirostat_tau": (0, 20, None),
    "mirostat_eta": (0, 1, None),
    "repeat_penalty": (0.01, 10, 1),
    "repeat_last_n": (0, 32768, None),
    "frequency_penalty": (-2, 2, 0),
    "presence_penalty": (-2, 2, 0),
    "seed": (-(2**63), 2**64 - 1, None),
    "logprobs": (0, 20, None),
}
INTEGERS = {"max_tokens", "top_k", "mirostat", "repeat_last_n", "seed", "logprobs"}


@dataclass(frozen=True)
class Sampling:
    """None leaves a choice to the back end."""

    max_tokens: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    typical_p: float | None = None
    xtc_probability: float | None = None
    xtc_threshold: float | None = None
    mirostat: int | None = None
    mirostat_tau: float | None = None
    mirostat_eta: float | None = None
    repeat_penalty: float | None = None
    repeat_last_n: int | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    logit_bias: Mapping[int, float] = field(default_factory=dict)
    seed: int | None = None
    stop: tuple[str, ...] = ()
    logprobs: int | None = None  # alternatives to report beside each token; 0 for the token alone
    grammar: str | None = None  # GBNF
    json_schema: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        for name, (lowest, highest, _) in SAMPLING_RANGES.items():
            if (value := getattr(self, name)) is not None:
                _check_number(name, value, lowest, highest)
        if isinstance(self.stop, str):
            object.__setattr__(self, "stop", (self.stop,))
        if len(self.stop) > MAX_STOPS or not all(0 < len(text) <= MAX_STOP_CHARS for text in self.stop):
            raise BadInput(f"stop takes up to {MAX_STOPS} strings of 1 to {MAX_STOP_CHARS} characters.")
        if len(self.logit_bias) > MAX_BIASES:
            raise BadInput(f"logit_bias takes up to {MAX_BIASES} tokens, not {len(self.logit_bias)}.")
        for bias in self.logit_bias.values():
            _check_number("logit_bias", bias, -100, 100)
        if self.grammar and self.json_schema is not None:
            raise BadInput("Give a grammar or a JSON schema, not both.")

    @property
    def penalty_window(self) -> int:
        """The latest tokens that the penalties count."""
        return 64 if self.repeat_last_n is None else self.repeat_last_n

    def given(self) -> dict[str, Any]:
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return {n: v for n, v in values.items() if v is not None and (v or n in SAMPLING_RANGES or n == "json_schema")}

    def needs(self) -> set[str]:
        """The features that a back end must have to honour this. Every one can be greedy, count and stop."""
        neutral = {name: limits[2] for name, limits in SAMPLING_RANGES.items()} | {"temperature": 0}
        given = self.given().items()
        return {name for name, value in given if value != neutral.get(name)} - {"max_tokens", "stop", "seed"}

    def over(self, defaults: "Sampling") -> "Sampling":
        return replace(defaults, **self.given())


def _check_number(name: str, value: object, lowest: float, highest: float) -> None:
    kind = "a whole number" if name in INTEGERS else "a number"
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise BadInput(f"{name} must be {kind}.")
    if (name in INTEGERS and not isinstance(value, int)) or not lowest <= value <= highest:
        bounds = f"of at least {lowest}" if math.isinf(highest) else f"from {lowest} to {highest}"
        raise BadInput(f"{name} must be {kind} {bounds}, not {str(value)[:30]}.")


# Checked on the default models: steady answers that still vary on a retry.
DEFAULT_SAMPLING = Sampling(temperature=0.5, top_k=40, top_p=0.95, min_p=0.05)
