"""Which of the Hub's hardware Quartet runs on, and whether models fit it."""

from collections.abc import Sequence

from engines import BadInput
from engines.internal import ROLES, CheckedModel

GIGABYTE = 10**9
CPU_BASIC = "cpu-basic"
ZERO_GPU = "zero-a10g"  # the Hub's name for ZeroGPU, whichever card is behind it
# Gigabytes of memory and of disk, from the Hub's documentation. It gives neither for ZeroGPU.
CAPACITY = {CPU_BASIC: (16, 50), "cpu-upgrade": (32, 50)}
SERVER_MEMORY = 0.5  # gigabytes


def check_usable(hardware: str) -> None:
    """A GPU would be paid for by the hour, and stand idle."""
    if hardware != ZERO_GPU and not hardware.startswith("cpu-"):
        raise BadInput(
            f"Quartet cannot use the hardware {hardware!r}, since its Spaces are built for the CPU. "
            f"Choose --hardware {', '.join(CAPACITY)} or {ZERO_GPU}."
        )


def describe(hardware: str) -> str:
    if hardware == ZERO_GPU:
        return "The Space has ZeroGPU hardware. Its models run on the CPU there, since that GPU serves only PyTorch."
    return f"The Space has {hardware} hardware."


def check_fit(models: Sequence[CheckedModel], hardware: str) -> str:
    """Raises if they do not fit. Returns what was found, for the owner."""
    # The models of a role that has several take turns, so only the largest must fit.
    largest = (max((model.memory for model in models if model.role == role), default=0) for role in ROLES)
    memory = SERVER_MEMORY + sum(largest) / GIGABYTE
    disk = sum(model.disk for model in models) / GIGABYTE
    needs = f"The models need about {memory:.1f} GB of memory and {disk:.1f} GB of disk"
    if hardware not in CAPACITY:
        return f"{needs}. How much {hardware} has is not known."
    memory_limit, disk_limit = CAPACITY[hardware]
    has = f"{hardware} has {memory_limit} and {disk_limit}"
    if memory > memory_limit or disk > disk_limit:
        raise BadInput(f"{needs}, but {has}. Choose a smaller model or type, or larger --hardware.")
    return f"{needs}; {has}."
