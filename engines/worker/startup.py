"""From a model's name to a Runner that has answered, in the best setup that works on this machine.

A failure may leave a library or a GPU in any state, so each setup is tried in a process of its own. Before it loads,
a worker tells the server which setup the next one should try if this one fails.
"""

import mmap
from collections.abc import Callable
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path

from engines.models import kernels, peft
from engines.models.files import ModelFiles
from engines.models.resolve import resolve
from engines.models.store import digest, recall, remember
from engines.protocol import wire
from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Runner
from engines.types.errors import Unavailable
from engines.types.events import Progress
from engines.types.model import ModelInfo, ModelSetup, WorkerSpec
from engines.types.roles import ROLES, Backend
from engines.types.sampling import Sampling
from engines.worker.inbox import Inbox
from engines.worker.self_test import self_test
from native.binding import NativeError
from native.kernels import handles

Send = Callable[[object], None]

ON_GGML: tuple[Backend, ...] = ("llama", "whisper")
GPU_STEP = 0.25  # of the layers that were expected to fit


def start(spec: WorkerSpec, inbox: Inbox, send: Send, page: mmap.mmap) -> Runner:
    record = _record(spec)
    remembered = None if spec.retest else recall(record)
    if remembered:
        spec = replace(spec, setup=ModelSetup(**remembered))
    traits = ROLES[spec.role]
    no_kernels = _install_kernels(spec) if traits.backend in ON_GGML else ""
    has_files = traits.takes_model or spec.name != spec.role
    files = resolve(spec, send) if has_files else ModelFiles(traits.backend)
    if peft.is_adapter(files):
        send(wire.Adapts(peft.base_name(files.side_files[peft.CONFIG], spec), files))
    else:
        send(wire.Prepared(files.backend, files.size, files.width))
    inbox.may_load.wait()
    runner = _load(files, spec, send)
    runner.threads = inbox.threads
    heartbeat.connect(page, spec.limits.step_seconds, files.size)
    if runner.info.uses_cores or spec.retest:  # a remote server has answered for its model, and may charge for more
        self_test(runner, spec.role, with_picture=not remembered)
    if not remembered:
        remember(record, asdict(spec.setup))
    runner.info = replace(
        runner.info,
        sampling=_default_sampling(files, spec, runner.info),
        notice=spec.setup.notice or runner.info.notice,
        gave_up=spec.setup.notice or (no_kernels if files.backend in ON_GGML else ""),
    )
    return runner


def _record(spec: WorkerSpec) -> Path:
    """Where the setup that last worked is kept."""
    return spec.cache_dir / "setups" / f"{digest(kernels.machine(), spec.name, spec.role, spec.options)}.json"


def _install_kernels(spec: WorkerSpec) -> str:
    """Returns why they are missing, if they were wanted."""
    if spec.options.kernels and spec.setup.products == "quickest":
        try:
            kernels.install(spec.cache_dir)
        except NativeError as error:
            return f"Quartet's kernels are not used, since {error}."
    return ""


def _load(files: ModelFiles, spec: WorkerSpec, send: Send) -> Runner:
    """Each back end is a package with a `load` function, imported only when it is needed.

    One that can do without its GPU also has `uses_gpu`, which says whether `load` will try one.
    """
    backend = import_module(f"{__package__}.backends.{ROLES[spec.role].packages[files.backend]}")
    on_gpu = hasattr(backend, "uses_gpu") and backend.uses_gpu(spec)
    send(Progress("Loading on the GPU" if on_gpu else "Loading"))
    send(wire.Fallback(_step_down(spec.setup, files.backend, on_gpu=on_gpu)))
    try:
        runner: Runner = backend.load(files, spec)
    except Unavailable:
        if not on_gpu:  # the cause is in the files or the settings
            send(wire.Fallback(None))
        raise
    return runner


def _step_down(setup: ModelSetup, backend: Backend, *, on_gpu: bool) -> ModelSetup | None:
    if on_gpu:  # only llama.cpp divides a model between devices
        return replace(setup, gpu_share=setup.gpu_share - GPU_STEP if backend == "llama" else 0)
    if backend in ON_GGML and handles():
        return replace(setup, products="ggml")
    if backend == "llama" and setup.products != "plain":
        return replace(setup, products="plain")
    return None


def _default_sampling(files: ModelFiles, spec: WorkerSpec, info: ModelInfo) -> Sampling:
    """The owner's, over as much of the makers' as this back end can honour."""
    recommended = (files.sampling or info.sampling).given()  # a GGUF file holds its own
    honoured = {name: value for name, value in recommended.items() if name in info.capabilities}
    return (spec.options.sampling or Sampling()).over(Sampling(**honoured))
