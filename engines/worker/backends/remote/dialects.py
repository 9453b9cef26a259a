"""What each kind of server adds to OpenAI's protocol."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from engines.types.capabilities import Capabilities, Capability

# Fields of Sampling that every server takes under the same name.
STANDARD_SAMPLERS = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "logit_bias")
STANDARD_CAPABILITIES = frozenset(
    {
        *map(Capability, STANDARD_SAMPLERS),
        Capability.LOGPROBS,
        Capability.JSON_SCHEMA,
        Capability.COMPLETIONS,
        Capability.EMBEDDINGS,
        Capability.TOOLS,
        Capability.N,
        Capability.ECHO,
    }
)


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """A kind of server. Most ignore a parameter that they lack, so only those known to be read are offered."""

    samplers: Mapping[str, str] = field(default_factory=dict)  # further fields of Sampling, and its names for them
    no_top_k: int = 0  # the value that turns top_k off
    open_template: bool = False  # takes chat_template_kwargs, continue_final_message and earlier reasoning
    named_tool_choice: bool = True
    takes_cache_salt: bool = False
    takes_cache_prompt: bool = False  # which turns its prefix cache off for one request

    @property
    def capabilities(self) -> Capabilities:
        capabilities = STANDARD_CAPABILITIES | set(map(Capability, self.samplers))
        if self.open_template:
            capabilities |= {Capability.CONTINUE_FINAL_MESSAGE}
        return capabilities


_LLAMA_CPP_SAMPLERS = {
    name: name
    for name in (
        *("top_k", "min_p", "typical_p", "xtc_probability", "xtc_threshold", "repeat_penalty", "repeat_last_n"),
        *("mirostat", "mirostat_tau", "mirostat_eta", "grammar"),
    )
}
_VLLM = Dialect(
    samplers={"top_k": "top_k", "min_p": "min_p", "repeat_penalty": "repetition_penalty"},
    no_top_k=-1,
    open_template=True,
    takes_cache_salt=True,
)
# By the `owned_by` of a server's models.
DIALECTS = {
    "llamacpp": Dialect(
        samplers=_LLAMA_CPP_SAMPLERS, open_template=True, named_tool_choice=False, takes_cache_prompt=True
    ),
    "quartet": Dialect(samplers=_LLAMA_CPP_SAMPLERS, open_template=True, takes_cache_salt=True),
    "vllm": _VLLM,
    "sglang": _VLLM,
}
