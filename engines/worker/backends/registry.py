"""Which Runner opens which files, and on which device."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

from engines.models.files import ModelFiles
from engines.protocol.runner import Runner
from engines.protocol.wire import Stage
from engines.types.errors import Unavailable
from engines.types.model import WorkerSpec
from engines.types.roles import ROLES

GPU_FAILED = "Loading on the GPU failed, so this model runs on the CPU."


def open_runner(files: ModelFiles, spec: WorkerSpec, report: Callable[[Stage], None]) -> Runner:
    """Each back end is a module of this package with a `load` function, imported only when it is needed.

    One that can do without its GPU also has `uses_gpu`, which says whether `load` will try one.
    """
    report(Stage.LOADING)
    backend = import_module(f"{__package__}.{ROLES[spec.role].package or files.backend}")
    load: Callable[[ModelFiles, WorkerSpec], Runner] = backend.load
    if hasattr(backend, "uses_gpu") and backend.uses_gpu(spec):
        report(Stage.LOADING_ON_GPU)
        try:
            return load(files, spec)
        except Unavailable:  # the back end has logged the cause
            return open_runner(files, replace(spec, gpu_failed=True), report)
    runner = load(files, spec)
    if spec.gpu_failed:
        runner.info = replace(runner.info, notice=GPU_FAILED)
    return runner
