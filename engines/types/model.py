"""A model as it is asked for, and as it is once loaded."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from engines.types.capabilities import Capabilities
from engines.types.limits import Limits
from engines.types.roles import Role
from engines.types.sampling import Sampling
from engines.types.settings import ModelSettings


@dataclass(frozen=True)
class WorkerSpec:
    """All that a worker needs to find and load its model."""

    name: str
    role: Role
    options: ModelSettings
    limits: Limits
    cache_dir: Path
    threads: int
    refresh: bool = False  # ask the Hub for a newer revision even when one is on disk
    gpu_failed: bool = False  # an earlier attempt to load this model on the GPU failed or crashed

    @property
    def wants_gpu(self) -> bool:
        return self.options.gpu_layers != 0 and not self.gpu_failed


@dataclass(frozen=True)
class Status:
    """Where a model is in its life cycle."""

    state: Literal["standby", "loading", "ready", "failed"]  # standby: loads when it is first asked
    detail: str = ""
    fraction: float | None = None


@dataclass(frozen=True)
class ModelInfo:
    """What a loaded model can do. The page shows, and the engines accept, only this."""

    backend: str
    capabilities: Capabilities = frozenset()
    context: int = 0  # tokens in one conversation
    width: int = 0  # floats in one embedding row
    card: tuple[tuple[str, str], ...] = ()  # labels and values to display
    notice: str = ""  # something the operator should know, such as a fall-back to the CPU
    uses_cores: bool = True  # False when another machine does the work
    layers: int = 0  # blocks
    loras: tuple[str, ...] = ()  # the names of its adapters
    base_model: bool = False  # it has no chat template, and only continues text
    sampling: Sampling = field(default_factory=Sampling)  # its defaults, where they differ from DEFAULT_SAMPLING
