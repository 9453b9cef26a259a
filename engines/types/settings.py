"""Everything an operator can set. docs/settings.md is the reference."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from engines.types import catalogue
from engines.types.limits import Limits
from native.cpu import usable_cores

Role = Literal["chat", "vision", "speech"]
Positive = Annotated[int, Field(gt=0)]
Context = Annotated[int, Field(ge=64)]
GpuLayers = Annotated[int, Field(ge=0)] | Literal["auto"]


@dataclass(frozen=True)
class ModelSettings:
    """One model's options. None stands for the model's own value, or the global one."""

    context: Context | None = None
    gpu_layers: GpuLayers | None = None
    system_prompt: str | None = None
    chat_template: str | None = None
    parallel: Annotated[int, Field(ge=1, le=64)] = 8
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


def default_cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quartet"


@dataclass(frozen=True)
class Settings:
    chat: tuple[str, ...] = (catalogue.DEFAULT_CHAT,)
    vision: str | None = catalogue.DEFAULT_VISION
    speech: str | None = catalogue.DEFAULT_SPEECH
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] | None = None  # None: 7860, or the next free one
    share: bool = False
    threads: Positive = field(default_factory=usable_cores)
    context: Context = 4096
    gpu_layers: GpuLayers = "auto"
    auth: Annotated[str, Field(pattern=r"^[^:]+:.+$")] | None = field(default=None, repr=False)
    api_key: Annotated[str, Field(min_length=1)] | None = field(default=None, repr=False)
    memory_mb: Positive | None = None  # for loaded chat models; None: half of the usable memory
    cache_dir: Path = field(default_factory=default_cache_dir)
    llama_lib: Path | None = None
    trusted_proxies: Annotated[int, Field(ge=0)] | None = None
    verbose: bool = False
    limits: Limits = field(default_factory=Limits)
    models: Mapping[str, ModelSettings] = field(default_factory=dict)

    def for_model(self, name: str) -> ModelSettings:
        """The options of one model, with the global values filled in."""
        own = self.models.get(name, ModelSettings())
        return replace(
            own,
            context=own.context or self.context,
            gpu_layers=self.gpu_layers if own.gpu_layers is None else own.gpu_layers,
            kernels=own.kernels and not self.llama_lib,  # an own build is run as it was built
        )
