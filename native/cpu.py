"""How much CPU and memory this process may really use."""

import math
import os
import platform
import subprocess
import sys
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")
DEVICES = Path("/sys/devices")
# ggml's name for each extension, and Linux's.
_FLAGS = {name: name.lower() for name in ("AVX", "AVX2", "F16C", "FMA", "BMI2", "AVX_VNNI", "AVX512_VNNI", "AMX_INT8")}
_FLAGS |= {"AVX512": "avx512bw", "AVX512_BF16": "avx512_bf16", "NEON": "asimd", "DOTPROD": "asimddp", "SVE": "sve"}


def usable_cores(cgroup: Path = CGROUP, devices: Path = DEVICES) -> int:
    """The least of physical performance cores, affinity, the container's quota and a Space's `CPU_CORES`.

    ggml's threads spin while they wait for each other, so one too many costs far more than one too few.
    """
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A small virtual machine's two threads of one core still beat one thread.
    physical = max(2, _performance_cores(devices) or psutil.cpu_count(logical=False) or visible)
    stated = _number(os.environ.get("CPU_CORES", ""))
    return max(1, math.floor(min(visible, physical, _cpu_quota(cgroup), stated)))


def usable_memory(cgroup: Path = CGROUP) -> int:
    """Bytes: the machine's memory, or the container's limit when that is lower."""
    limits = (_number(_read(cgroup / name)) for name in ("memory.max", "memory/memory.limit_in_bytes"))
    return int(min(psutil.virtual_memory().total, *limits))


def seconds_waited_for_cores() -> float:
    """How long this process's threads have been ready to run but without a core, in all. 0 except on Linux."""
    statistics = (_read(path).split() for path in Path("/proc/self/task").glob("*/schedstat"))
    return sum(int(fields[1]) for fields in statistics if fields) / 1e9


def instruction_sets() -> dict[str, bool]:
    """Whether this CPU has each vector extension, under ggml's names. Empty where the system does not say."""
    flags = _cpu_info("flags", "Features").split()
    return {name: flag in flags for name, flag in _FLAGS.items()} if flags else {}


def cpu_kind() -> str:
    """The same on machines whose processors are alike."""
    return " ".join([platform.machine(), _cpu_info("model name", "CPU part"), _cpu_info("flags", "Features")])


def _cpu_info(*labels: str) -> str:
    lines = _read(Path("/proc/cpuinfo")).splitlines()
    return next((line.partition(":")[2] for line in lines if line.startswith(labels)), "")


def _performance_cores(devices: Path) -> int:
    """0 unless the processor also has efficiency cores, for which the others would wait at every barrier."""
    if sys.platform == "darwin":
        answer = subprocess.run(["/usr/sbin/sysctl", "-n", "hw.perflevel0.physicalcpu"], capture_output=True)
        return int(answer.stdout or 0)
    # Intel's hybrid processors list the threads of their performance cores, as in "0-7,12".
    ranges = [part.split("-") for part in _read(devices / "cpu_core/cpus").strip().split(",") if part]
    threads = [thread for ends in ranges for thread in range(int(ends[0]), int(ends[-1]) + 1)]
    return len({_read(devices / f"system/cpu/cpu{thread}/topology/thread_siblings_list") for thread in threads})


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
