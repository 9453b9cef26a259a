"""Everything an operator can set. docs/settings.md is the reference."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from engines.types import catalogue
from engines.types.errors import BadInput
from engines.types.limits import Limits
from engines.types.page import Examples, Tab
from engines.types.roles import ROLES, Backend, Role
from engines.types.sampling import Sampling
from engines.types.setting_values import (
    DATASET_PREFIX,
    Colour,
    FeedbackPlace,
    GpuLayers,
    HomePath,
    HostNames,
    Login,
    LongKey,
    ModelName,
    ModelNames,
    ModelPair,
    Origins,
    Positive,
    Secret,
    Tabs,
)
from engines.types.validation import validate_fields
from native.cpu import usable_cores

# The settings of a model that only some back ends read.
_LLAMA_ONLY = "rope_scaling rope_scale rope_base yarn_original_context kv_type flash_attention mmap mlock projector"
READ_BY: dict[str, tuple[Backend, ...]] = {
    **dict.fromkeys([*_LLAMA_ONLY.split(), "tile_cache_mb", "loras", "draft", "base"], ("llama",)),
    **dict.fromkeys(["cache_tokens", "speculate"], ("llama", "onnx")),
    **dict.fromkeys(["onnx_providers", "onnx_profile"], ("onnx",)),
    **dict.fromkeys(["sophgo_devices", "sophgo_library", "sophgo_tokenizer"], ("sophgo",)),
    **dict.fromkeys(["remote_key", "remote_timeout"], ("remote",)),
    "chat_template": ("llama", "onnx", "sophgo"),
    "system_prompt": ("llama", "onnx", "sophgo", "remote"),
}
# An adapter may differ from its base in these, and still share its worker.
OF_ANSWERS = ("system_prompt", "chat_template", "sampling", "thinking")
OF_NAMING = ("label", "base")


@dataclass(frozen=True)
class ModelSettings:
    """One model's options. None stands for the model's own value, or the global one."""

    context: Positive | None = None
    gpu_layers: GpuLayers | None = None
    system_prompt: str | None = None
    chat_template: str | None = None
    parallel: Annotated[int, Field(ge=1, le=128)] = 8
    cache_tokens: Positive | None = None
    speculate: bool = True
    rope_scaling: Literal["none", "linear", "yarn"] | None = None
    rope_scale: Annotated[float, Field(gt=0)] | None = None
    rope_base: Annotated[float, Field(gt=0)] | None = None
    yarn_original_context: Positive | None = None
    kv_type: Literal["f32", "f16", "bf16", "q8_0", "q4_0"] = "f16"
    flash_attention: bool | None = None
    kernels: bool = True
    mmap: bool | None = None
    mlock: bool = False
    projector: str | None = None
    tile_cache_mb: Positive = 64
    onnx_providers: tuple[str, ...] | None = None
    onnx_profile: Path | None = None
    sophgo_devices: Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1)] = (0,)
    sophgo_library: Path | None = None
    sophgo_tokenizer: Path | None = None
    remote_key: str | None = field(default=None, repr=False)
    remote_timeout: Annotated[float, Field(gt=0)] = 120  # seconds of silence
    sampling: Sampling | None = None  # for the fields that a request leaves out
    thinking: bool | None = None  # whether a model that can reason does so unless a request says otherwise
    loras: Mapping[str, str] | None = None  # each adapter's folder, file or repository, by the name that requests use
    draft: str | None = None  # a small model with the same vocabulary, whose tokens this one checks
    speaker: str | None = None  # of a voice that has several: a name or a number
    label: str | None = None  # its name on the page
    document_tokens: Positive | None = None  # of files that go in whole; a longer one is searched
    base: str | None = None  # of an adapter, in the place of the one that its files name

    def __post_init__(self) -> None:
        validate_fields(self)

    def unused_by(self, backend: Backend) -> list[str]:
        """The settings that were changed, and that this back end never reads."""
        return [name for name in self._changed() if name in READ_BY and backend not in READ_BY[name]]

    def of_worker(self) -> dict[str, Any]:
        """The settings that were changed, and that hold for every model in a worker."""
        return {name: value for name, value in self._changed().items() if name not in (*OF_ANSWERS, *OF_NAMING)}

    def for_adapter_of(self, base: "ModelSettings") -> "ModelSettings":
        """Its base's, but for what this one says of its own name and answers."""
        own = {name: value for name, value in self._changed().items() if name in OF_ANSWERS}
        # The base's template is the last choice, after any that was saved with the adapter.
        own |= {name: getattr(self, name) for name in (*OF_NAMING, "chat_template")}
        return replace(base, **own)

    def _changed(self) -> dict[str, Any]:
        return {entry.name: value for entry in fields(self) if (value := getattr(self, entry.name)) != entry.default}


def default_cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quartet"


@dataclass(frozen=True)
class Settings:
    """One server's models and options. A value of the wrong kind is refused by name."""

    chat: ModelNames = catalogue.DEFAULT_CHATS
    vision: ModelName = catalogue.DEFAULT_VISION
    speech: ModelName = catalogue.DEFAULT_SPEECH
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] | None = None  # None: 7860, or the next free one
    share: bool = False
    threads: Positive = field(default_factory=usable_cores)
    context: Positive = 4096
    gpu_layers: GpuLayers = "auto"
    auth: Login = field(default=None, repr=False)
    api_key: Secret = field(default=None, repr=False)
    memory_mb: Positive | None = None  # for loaded chat models; None: half of the usable memory
    cache_dir: HomePath = field(default_factory=default_cache_dir)
    llama_lib: HomePath | None = None
    kernels: bool = True
    trusted_proxies: Annotated[int, Field(ge=0)] | None = None
    verbose: bool = False
    limits: Limits = field(default_factory=Limits)
    models: Mapping[str, ModelSettings] = field(default_factory=dict)
    embedding: ModelName = catalogue.DEFAULT_EMBEDDING
    speakers: ModelName = catalogue.DEFAULT_SPEAKERS
    title: str = "Quartet"
    description: str | None = None  # Markdown
    tabs: Tabs | None = None  # None: every tab that has a model
    accent: Colour | None = None
    logo: HomePath | None = None
    examples: Examples = field(default_factory=Examples)
    cors_origins: Origins = ()
    allowed_hosts: HostNames = ()
    ocr: ModelName = None  # None: the recogniser in RapidOCR's wheel
    metrics_key: Secret = field(default=None, repr=False)
    voice: ModelNames = catalogue.DEFAULT_VOICES
    compare: ModelPair = ()
    blind: bool = False
    feedback: FeedbackPlace = None
    feedback_key: LongKey = field(default=None, repr=False)
    signing_key: LongKey = field(default=None, repr=False)
    reranker: ModelName = catalogue.DEFAULT_RERANKER

    def __post_init__(self) -> None:
        # By identity, so that a default model which the owner names is served like any other that they name.
        unnamed = [role for role in ROLES if getattr(self, role, None) is getattr(Settings, role, ())]
        validate_fields(self)
        if self.compare:
            named = () if "chat" in unnamed else self.chat
            object.__setattr__(self, "chat", (*named, *(name for name in self.compare if name not in named)))
            unnamed = [role for role in unnamed if role != "chat"]
        if self.feedback_key and self.feedback_key in (self.api_key, self.auth, (self.auth or "").partition(":")[2]):
            raise BadInput("Visitors hold the login and the API key, so feedback_key must differ from both.")
        if missing := [tab for tab in self.tabs or () if not self._has_model_for(tab)]:
            raise BadInput(f"The tab {missing[0]} has no model. Name one, or leave it out of `tabs`.")
        for role in unnamed:
            if not set(ROLES[role].tabs) & set(self.shown_tabs):
                object.__setattr__(self, role, () if ROLES[role].several else None)

    @property
    def shown_tabs(self) -> tuple[Tab, ...]:
        return self.tabs or tuple(tab for tab in get_args(Tab) if self._has_model_for(tab))

    @property
    def feedback_dataset(self) -> str | None:
        """OWNER/DATASET, if feedback goes to the Hub."""
        is_on_hub = self.feedback and self.feedback.startswith(DATASET_PREFIX)
        return str(self.feedback).removeprefix(DATASET_PREFIX) if is_on_hub else None

    def names_of(self, role: Role) -> tuple[str, ...]:
        """The models that are configured for a role, its default first."""
        named = getattr(self, role) if ROLES[role].takes_model else None
        if ROLES[role].several:
            return tuple(named or ())
        return (named,) if named else ()

    def for_model(self, name: str) -> ModelSettings:
        """The options of one model, with the global values filled in."""
        own = self.models.get(name, ModelSettings())
        context_is_unset = own.context is None and self.context is Settings.context  # by identity, as for the roles
        if name == catalogue.DEFAULT_CHAT and context_is_unset:
            cells = own.cache_tokens or catalogue.DEFAULT_CHAT_CELLS
            own = replace(own, context=catalogue.DEFAULT_CHAT_CONTEXT, cache_tokens=cells)
        return replace(
            own,
            context=own.context or self.context,
            gpu_layers=self.gpu_layers if own.gpu_layers is None else own.gpu_layers,
            kernels=own.kernels and self.kernels and not self.llama_lib,  # an own build is run as it was built
        )

    def _has_model_for(self, tab: Tab) -> bool:
        return bool(self.chat or self.vision) if tab == "lab" else bool(getattr(self, tab))
