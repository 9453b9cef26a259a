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
class ModelSetup:
    """How a model is run. It begins with the quickest, and steps down until it answers."""

    gpu_share: float = 1  # of the layers that are expected to fit the GPU
    # With Quartet's kernels; with ggml's; with ggml's on weights that it has not repacked.
    products: Literal["quickest", "ggml", "plain"] = "quickest"

    @property
    def notice(self) -> str:
        """What was given up, if anything was."""
        instead = {
            "on the CPU": self.gpu_share == 0,
            "only partly on the GPU": 0 < self.gpu_share < 1,
            "without Quartet's kernels": self.products != "quickest",
            "without ggml's repacked weights": self.products == "plain",
        }
        ways = " and ".join(way for way, applies in instead.items() if applies)
        return ways and f"A quicker way failed on this machine, so this model runs {ways}. `doctor` tries again."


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
    setup: ModelSetup = ModelSetup()
    retest: bool = False  # try `setup`, and not the one that is remembered; ask a remote server for a real answer

    @property
    def wants_gpu(self) -> bool:
        return self.options.gpu_layers != 0 and self.setup.gpu_share > 0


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
    gave_up: str = ""  # for the log: why it runs slower than it might
    uses_cores: bool = True  # False when another machine does the work
    layers: int = 0  # blocks
    heads: int = 0  # in each block
    precision: str = ""  # of its weights, such as Q8_0
    loras: tuple[str, ...] = ()  # the names of its adapters
    base_model: bool = False  # it has no chat template, and only continues text
    sampling: Sampling = field(default_factory=Sampling)  # its defaults, where they differ from DEFAULT_SAMPLING
