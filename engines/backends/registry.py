"""Which Runner opens which files."""

from importlib import import_module

from engines.models.files import ModelFiles
from engines.runtime.runner import Launch, Runner


def open_runner(files: ModelFiles, launch: Launch) -> Runner:
    """Each back end is a module of this package with a `load` function, imported only when it is needed."""
    runner: Runner = import_module(f"{__package__}.{files.backend}").load(files, launch)
    return runner


def uses_gpu(files: ModelFiles, launch: Launch) -> bool:
    """A back end that can do without its GPU says, through a function of this name, whether it will try one."""
    ask = getattr(import_module(f"{__package__}.{files.backend}"), "uses_gpu", None)
    return bool(ask and ask(launch))
