"""How much CPU and memory this process may really use."""

import math
import os
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")
# ggml's name for each extension, and Linux's.
_FLAGS = {name: name.lower() for name in ("AVX", "AVX2", "F16C", "FMA", "BMI2", "AVX_VNNI", "AVX512_VNNI", "AMX_INT8")}
_FLAGS |= {"AVX512": "avx512bw", "AVX512_BF16": "avx512_bf16", "NEON": "asimd", "DOTPROD": "asimddp", "SVE": "sve"}


def usable_cores(cgroup: Path = CGROUP) -> int:
    """The least of physical cores, affinity, the container's quota and a Space's `CPU_CORES`.

    ggml's threads spin while they wait for each other, so one too many costs far more than one too few.
    """
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A small virtual machine's two threads of one core still beat one thread.
    physical = max(2, psutil.cpu_count(logical=False) or visible)
    stated = _number(os.environ.get("CPU_CORES", ""))
    return max(1, math.floor(min(visible, physical, _cpu_quota(cgroup), stated)))


def usable_memory(cgroup: Path = CGROUP) -> int:
    """Bytes: the machine's memory, or the container's limit when that is lower."""
    limits = (_number(_read(cgroup / name)) for name in ("memory.max", "memory/memory.limit_in_bytes"))
    return int(min(psutil.virtual_memory().total, *limits))


def instruction_sets() -> dict[str, bool]:
    """Whether this CPU has each vector extension, under ggml's names. Empty where the system does not say."""
    lines = (line for line in _read(Path("/proc/cpuinfo")).splitlines() if line.startswith(("flags", "Features")))
    flags = next(lines, "").split()
    return {name: flag in flags for name, flag in _FLAGS.items()} if flags else {}


def _cpu_quota(cgroup: Path) -> float:
    version_2 = _read(cgroup / "cpu.max").split()
    quota, period = version_2 or [_read(cgroup / f"cpu/cpu.cfs_{part}_us") for part in ("quota", "period")]
    return math.inf if math.isinf(_number(period)) else _number(quota) / _number(period)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _number(text: str) -> float:
    """A positive number, or infinity for the ways of writing "no limit": nothing, `max` and -1."""
    try:
        value = float(text)
    except ValueError:
        return math.inf
    return value if value > 0 else math.inf
