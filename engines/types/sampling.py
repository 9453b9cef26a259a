"""How the next token is chosen, and when to stop."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any, NamedTuple

from engines.types.adaptation import Lora, Steering, component_names
from engines.types.capabilities import Capability
from engines.types.errors import BadInput

MAX_STOPS = 16
MAX_STOP_CHARS = 256
MAX_BIASES = 1024
MAX_ADAPTATIONS = 128  # a control vector has one for each layer


class Range(NamedTuple):
    lowest: float
    highest: float
    neutral: float | None = None  # the value that has no effect on the answer


SAMPLING_RANGES = {
    "max_tokens": Range(1, math.inf),
    "temperature": Range(0, 5),
    "top_k": Range(0, 2**31 - 1, neutral=0),
    "top_p": Range(0, 1, neutral=1),
    "min_p": Range(0, 1, neutral=0),
    "typical_p": Range(0, 1, neutral=1),
    "xtc_probability": Range(0, 1, neutral=0),
    "xtc_threshold": Range(0, 1),
    "mirostat": Range(0, 2, neutral=0),
    "mirostat_tau": Range(0, 20),
    "mirostat_eta": Range(0, 1),
    "repeat_penalty": Range(0.01, 10, neutral=1),
    "repeat_last_n": Range(0, 32768),
    "frequency_penalty": Range(-2, 2, neutral=0),
    "presence_penalty": Range(-2, 2, neutral=0),
    "seed": Range(-(2**63), 2**64 - 1),
    "logprobs": Range(0, 20),
}
UNSET_WHEN_EMPTY = ("logit_bias", "stop", "grammar", "steering", "lora", "ablate", "repeatable")
INTEGERS = {"max_tokens", "top_k", "mirostat", "repeat_last_n", "seed", "logprobs"}


@dataclass(frozen=True)
class Sampling:
    """How an answer's tokens are chosen, and when it ends. None leaves a field to the model's default."""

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
    steering: tuple[Steering, ...] = ()
    lora: tuple[Lora, ...] = ()
    ablate: tuple[str, ...] = field(default=(), kw_only=True)  # heads and MLPs to zero, such as "9.9" and "mlp.3"
    repeatable: bool = False  # the same bits whatever is cached or running, at the cost of reading the prompt afresh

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
        for token, bias in self.logit_bias.items():
            if not isinstance(token, Integral):
                raise BadInput("The keys of logit_bias must be token ids.")
            _check_number("logit_bias", bias, -100, 100)
        for name in ("steering", "lora"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
            if len(getattr(self, name)) > MAX_ADAPTATIONS:
                raise BadInput(f"{name} takes up to {MAX_ADAPTATIONS} entries.")
        object.__setattr__(self, "ablate", component_names(self.ablate))
        if len({lora.name for lora in self.lora}) < len(self.lora):
            raise BadInput("lora names an adapter twice.")
        if self.grammar and self.json_schema is not None:
            raise BadInput("Give a grammar or a JSON schema, not both.")

    @property
    def penalty_window(self) -> int:
        """The latest tokens that the penalties count."""
        return 64 if self.repeat_last_n is None else self.repeat_last_n

    def given(self) -> dict[str, Any]:
        """The fields that were set. An empty schema is one of them."""
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        unset = {name for name in UNSET_WHEN_EMPTY if not values[name]}
        return {name: value for name, value in values.items() if value is not None and name not in unset}

    def needs(self) -> set[Capability]:
        """What a model must have to honour this. Greedy search, `max_tokens`, `stop` and `seed` need nothing."""
        neutral = {name: bounds.neutral for name, bounds in SAMPLING_RANGES.items()} | {"temperature": 0}
        changed = {name for name, value in self.given().items() if value != neutral.get(name)}
        return {Capability(name) for name in changed - {"max_tokens", "stop", "seed"}}

    def over(self, defaults: "Sampling") -> "Sampling":
        return replace(defaults, **self.given())

    def capped(self, tokens: int) -> "Sampling":
        """`max_tokens` is a ceiling, so one above the server's own is no error."""
        return self if self.max_tokens is None else replace(self, max_tokens=min(self.max_tokens, tokens))


def _check_number(name: str, value: object, lowest: float, highest: float) -> None:
    kind = "a whole number" if name in INTEGERS else "a number"
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise BadInput(f"{name} must be {kind}.")
    if (name in INTEGERS and not isinstance(value, int)) or not lowest <= value <= highest:
        bounds = f"of at least {lowest}" if math.isinf(highest) else f"from {lowest} to {highest}"
        raise BadInput(f"{name} must be {kind} {bounds}, not {str(value)[:30]}.")


# Checked on the default models: steady answers that still vary on a retry.
DEFAULT_SAMPLING = Sampling(temperature=0.5, top_k=40, top_p=0.95, min_p=0.05)
