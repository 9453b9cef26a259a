"""The sampling controls: one for each parameter, shown only where the model honours it."""

from collections.abc import Mapping
from typing import Any

import gradio as gr
from gradio.components import Component

from engines import DEFAULT_SAMPLING, Limits, Sampling, parse_json

# name: (label, lowest, highest, step, the value at first)
BASIC = {
    "temperature": ("Temperature", 0, 2, 0.05, DEFAULT_SAMPLING.temperature),
    "max_tokens": ("Longest answer, in tokens", 1, 4096, 1, 512),
}
MORE = {
    "top_k": ("Top-k (0 is off)", 0, 200, 1, DEFAULT_SAMPLING.top_k),
    "top_p": ("Top-p", 0, 1, 0.01, DEFAULT_SAMPLING.top_p),
    "min_p": ("Min-p", 0, 1, 0.01, DEFAULT_SAMPLING.min_p),
    "typical_p": ("Typical-p", 0, 1, 0.01, 1),
    "xtc_probability": ("XTC probability", 0, 1, 0.01, 0),
    "mirostat": ("Mirostat version (0 is off)", 0, 2, 1, 0),
    "repeat_penalty": ("Repeat penalty", 1, 2, 0.01, 1),
    "frequency_penalty": ("Frequency penalty", -2, 2, 0.05, 0),
    "presence_penalty": ("Presence penalty", -2, 2, 0.05, 0),
}
ALWAYS = {"max_tokens", "stop", "seed"}
RIVALS = 4  # shown for each token in the coloured view


class Controls:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.by_name: dict[str, Component] = {name: self._slider(name, *spec) for name, spec in BASIC.items()}
        self.by_name["logprobs"] = gr.Checkbox(label="Colour tokens by probability")
        with gr.Accordion("More sampling", open=False):
            self.by_name |= {name: self._slider(name, *spec) for name, spec in MORE.items()}
            self.by_name |= {
                "seed": gr.Number(-1, label="Seed (-1 is random)", precision=0),
                "stop": gr.Textbox(label="Stop strings, one on each line", lines=2),
                "json_schema": gr.Textbox(label="JSON schema for the answer", lines=2),
                "grammar": gr.Textbox(label="GBNF grammar for the answer", lines=2),
            }

    def sampling(self, form: Mapping[Any, Any], features: frozenset[str] | None) -> Sampling:
        """`features` is None for a model that has not loaded yet; then only what was changed is asked for."""
        given = {
            name: form[control]
            for name, control in self.by_name.items()
            if name in ALWAYS or (form[control] != control.value if features is None else name in features)
        }
        schema = (given.get("json_schema") or "").strip()
        parsed: dict[str, Any] = {
            "stop": tuple(filter(None, (given["stop"] or "").splitlines())),
            "seed": None if given["seed"] == -1 else given["seed"],
            "logprobs": RIVALS if given.get("logprobs") else None,
            "grammar": (given.get("grammar") or "").strip() or None,
            "json_schema": parse_json(schema, self._limits, "The schema") if schema else None,
        }
        return Sampling(**given | parsed)

    def visibility(self, features: frozenset[str]) -> dict[Component, Any]:
        return {control: gr.update(visible=name in features | ALWAYS) for name, control in self.by_name.items()}

    def _slider(self, name: str, label: str, low: float, high: float, step: float, value: float | None) -> gr.Slider:
        if name == "max_tokens":
            high = min(high, self._limits.output_tokens)
        return gr.Slider(low, high, min(value or 0, high), step=step, label=label, buttons=[])
