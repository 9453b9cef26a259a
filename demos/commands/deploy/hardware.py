"""Whether models fit a Space's hardware."""

from collections.abc import Sequence

from engines.internal import ROLES, CheckedModel

from engines import BadInput

GIGABYTE = 10**9
DEFAULT = "cpu-basic"
# Gigabytes of memory and of disk, from the Hub's documentation.
CAPACITY = {
    "cpu-basic": (16, 50),
    "cpu-upgrade": (32, 50),
    "t4-small": (15, 50),
    "t4-medium": (30, 100),
    "l4x1": (30, 400),
    "a10g-small": (15, 110),
    "a10g-large": (46, 200),
    "a100-large": (142, 1000),
}
SERVER_MEMORY = 0.5  # gigabytes


def check_fit(models: Sequence[CheckedModel], hardware: str) -> str:
    """Raises if they do not fit. Returns what was found, for the owner."""
    if hardware.startswith("zero-"):
        raise BadInput("The Space has ZeroGPU hardware, which runs only PyTorch. Choose a CPU in its settings.")
    # The models of a role that has several take turns, so only the largest must fit.
    largest = (max((model.memory for model in models if model.role == role), default=0) for role in ROLES)
    memory = SERVER_MEMORY + sum(largest) / GIGABYTE
    disk = sum(model.disk for model in models) / GIGABYTE
    needs = f"The models need about {memory:.1f} GB of memory and {disk:.1f} GB of disk"
    if hardware not in CAPACITY:
        return f"{needs}. Check that {hardware} has as much."
    memory_limit, disk_limit = CAPACITY[hardware]
    has = f"{hardware} has {memory_limit} and {disk_limit}"
    if memory > memory_limit or disk > disk_limit:
        raise BadInput(f"{needs}, but {has}. Choose a smaller model or type, or larger hardware for the Space.")
    return f"{needs}; {has}."
