"""A checkpoint's generation_config.json as default sampling."""

import logging
from collections.abc import Mapping
from typing import Any

from engines.types.errors import BadInput
from engines.types.sampling import Sampling

log = logging.getLogger(__name__)

FILE = "generation_config.json"
# What transformers takes for a key that is left out. Sampling spells these the same way.
SAMPLER_DEFAULTS = {"temperature": 1.0, "top_k": 50, "top_p": 1.0, "min_p": 0.0, "typical_p": 1.0}
_SAME_NAMES = "top_k top_p min_p xtc_probability xtc_threshold mirostat mirostat_tau mirostat_eta"
_OTHER_NAMES = {"temperature": "temp", "repeat_penalty": "penalty_repeat", "repeat_last_n": "penalty_last_n"}
# By field of Sampling: where a GGUF file keeps its default.
GGUF_KEYS = {name: f"general.sampling.{_OTHER_NAMES.get(name, name)}" for name in (*_SAME_NAMES.split(), *_OTHER_NAMES)}


def recommended_sampling(config: Mapping[str, Any]) -> Sampling | None:
    """None when the file recommends nothing.

    Most files hold only token ids. transformers is then greedy, but that is nobody's choice, and would make a
    retry pointless. Lengths are left out too: they are often from a training run, and would cut answers short.
    """
    given = {name: config[name] for name in SAMPLER_DEFAULTS if config.get(name) is not None}
    values: dict[str, Any] = {}
    if config.get("do_sample") is False:
        values = {"temperature": 0}
    elif config.get("do_sample") or given:
        values = SAMPLER_DEFAULTS | given
    if values.get("top_k") == -1:  # vLLM's way to turn it off
        values["top_k"] = 0
    if config.get("repetition_penalty") not in (None, 1):
        values["repeat_penalty"] = config["repetition_penalty"]
    try:
        return Sampling(**values) if values else None
    except BadInput as error:
        log.error("The sampling in %s is not used: %s", FILE, error)
        return None
