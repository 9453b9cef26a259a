"""A report on the installation: versions, CPU features, devices and caches, and whether each model answers."""

import json
import platform
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from engines.installation import ROOT, module_command
from engines.models import kernels
from engines.quartet import Quartet
from engines.supervisor.model import Model
from engines.supervisor.process import worker_environment
from engines.types.errors import QuartetError
from engines.types.limits import MEGABYTE
from engines.types.roles import ROLES
from engines.types.settings import Settings
from native.binding import NativeError
from native.cpu import instruction_sets, usable_cores, usable_memory
from native.kernels import usable_sets

PACKAGES = ("gradio", "llama-cpp-python", "pywhispercpp", "onnxruntime", "huggingface_hub")
LIBRARIES = ("llama.cpp", "whisper.cpp", "ONNX Runtime")
REBUILD = "Reinstall it with `pip install --force-reinstall --no-cache-dir --no-deps`."


@dataclass(frozen=True)
class Finding:
    """One line of the report. `problem` is empty when all is well."""

    subject: str
    value: str
    problem: str = ""


def examine(settings: Settings) -> Iterator[Finding]:
    yield Finding("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    pins = dict(re.findall(r"^([\w-]+)==([\w.]+)", (ROOT / "requirements.txt").read_text(), re.MULTILINE))
    for package in PACKAGES:
        yield _version(package, pins.get(package))
    cpu = instruction_sets()
    cores = usable_cores()
    yield Finding("CPU features", " ".join(sorted(name for name, present in cpu.items() if present)) or "unknown")
    crowded = ""
    if settings.threads > cores:
        crowded = f"More threads than the {cores} usable cores slow every model down."
    yield Finding("Threads", str(settings.threads), crowded)
    yield Finding("Memory", f"{usable_memory() / MEGABYTE:,.0f} MB")
    for library in LIBRARIES:
        yield _library(library, settings, cpu)
    yield _kernels(settings)
    with closing(Quartet(settings)) as quartet:
        yield from map(_model, [*quartet.pool.models, quartet.pool.reader])
    from huggingface_hub.constants import HF_HUB_CACHE

    yield _cache("Converted models", settings.cache_dir)
    yield _cache("Hub downloads", Path(HF_HUB_CACHE))


def _version(package: str, pinned: str | None) -> Finding:
    try:
        installed = version(package)
    except PackageNotFoundError:
        # onnxruntime-gpu and its kin bring the same module under another name.
        return Finding(package, "not installed", "Install requirements.txt." if pinned else "")
    differs = pinned and installed.partition("+")[0] != pinned
    return Finding(package, installed, f"Quartet needs exactly {pinned}." if differs else "")


def _library(name: str, settings: Settings, cpu: dict[str, bool]) -> Finding:
    command = module_command("native.probe", name)
    result = subprocess.run(command, env=worker_environment(settings), capture_output=True, text=True, check=False)
    if result.returncode == -signal.SIGILL:
        return Finding(name, "illegal instruction", f"It was built for another CPU. {REBUILD}")
    if result.returncode:
        reason = (result.stderr.strip().splitlines() or [f"exit status {result.returncode}"])[-1]
        if "undefined symbol" in reason:
            reason += " It is not the version that the bindings were made for."
        return Finding(name, "does not load", reason)
    found = json.loads(result.stdout.splitlines()[-1])
    built = found["features"]
    problem = ""
    if lacking := [feature for feature in built if cpu.get(feature) is False]:
        problem = f"It uses {', '.join(lacking)}, which this CPU lacks. {REBUILD}"
    elif built and cpu.get("AVX2") and "AVX2" not in built:
        problem = f"It does not use this CPU's AVX2, and runs several times slower. {REBUILD}"
    elif name == "llama.cpp" and shutil.which("nvidia-smi") and "GPU" not in found["devices"] and settings.gpu_layers:
        problem = "This machine has an NVIDIA driver, but the build finds no GPU. See docs/backends.md."
    return Finding(name, "; ".join(filter(None, ("devices: " + ", ".join(found["devices"]), " ".join(built)))), problem)


def _kernels(settings: Settings) -> Finding:
    """From real products, in a process like a worker's."""
    subject = "Quartet's kernels"
    if settings.llama_lib or not settings.kernels:
        return Finding(subject, "not used, as the settings ask")
    try:
        library = kernels.built(settings.cache_dir)
    except NativeError as error:
        return Finding(subject, f"not used, since {error}")
    try:
        speed_ups = kernels.measure(library, worker_environment(settings))
    except NativeError as error:
        return Finding(subject, "not used", f"They were built, but {error}. Models run without them, and slower.")
    measured = ", ".join(f"{work} {speed_up:.1f}x" for work, speed_up in speed_ups.items() if speed_up)
    value = f"in use, with {usable_sets()[0].name}; times llama.cpp's speed: {measured}"
    if slower := kernels.slower_work(speed_ups):
        value += f"; left to llama.cpp: {', '.join(slower)}"
    wrong = ", ".join(kernels.wrong_work(speed_ups))
    return Finding(subject, value, wrong and f"Their results differ from ggml's for {wrong}, which is left to ggml.")


def _model(model: Model) -> Finding:
    """Load it, from the quickest setup down. A worker is ready only once it has answered."""
    role = model.spec.role
    if missing := ROLES[role].missing:
        return Finding(role, f"not used. {missing}")
    model.spec = replace(model.spec, retest=True)
    try:
        info = model.describe()
    except QuartetError:
        way_out = f" `--{role} none` does without it." if ROLES[role].optional else ""
        return Finding(role, f"{model.name} does not answer", f"{model.status.detail}{way_out}")
    finally:
        model.unload()
    return Finding(role, f"{model.name} answers. {info.notice}".strip())


def _cache(subject: str, folder: Path) -> Finding:
    size = sum(path.lstat().st_size for path in folder.rglob("*"))
    free = shutil.disk_usage(next(path for path in (folder, *folder.absolute().parents) if path.exists())).free
    full = "The disk is nearly full." if free < 2000 * MEGABYTE else ""
    return Finding(subject, f"{size / MEGABYTE:,.0f} MB in {folder}; {free / MEGABYTE:,.0f} MB free", full)
