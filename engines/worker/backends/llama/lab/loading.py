"""Opening what the lab needs beside a loaded model: its adapters at once, and its context at first use."""

from contextlib import ExitStack
from dataclasses import replace

from engines.types.errors import Unavailable
from engines.types.model import WorkerSpec
from engines.worker.backends.failures import llama_failures
from engines.worker.backends.llama.decoder import LlamaDecoder
from engines.worker.backends.llama.lab.architectures import TAP_POINTS
from engines.worker.backends.llama.lab.isolation import IsolatedContext
from engines.worker.backends.llama.metadata import lora_base
from engines.worker.generation.decoder import Capacity
from native.binding import NativeError
from native.llama.context import ContextOptions, LlamaContext
from native.llama.model import LlamaModel
from native.llama.taps import Taps

MAX_CONTEXT = 8192  # cells; plain attention, which can be watched, takes memory by the square
CHUNK = 64  # cells of a prompt in one step
BRANCHES = 16  # patched runs in one step


def open_adapters(model: LlamaModel, spec: WorkerSpec) -> dict[str, int]:
    """Their handles, by name. The model frees them."""
    if not spec.options.loras:
        return {}
    from engines.models.adapters import resolve_adapter  # the converters take a while to import

    base = lora_base(model)
    handles = {}
    for name, source in spec.options.loras.items():
        try:
            handles[name] = model.load_adapter(resolve_adapter(source, base, spec.cache_dir))
        except NativeError as error:
            raise Unavailable(f"The adapter {name} is damaged, or was made for another model.") from error
    return handles


def open_isolated(
    model: LlamaModel,
    shared: ContextOptions,
    capacity: Capacity,
    adapters: dict[str, int],
    handles: ExitStack,
    flash: bool,
) -> IsolatedContext:
    """`shared` and `capacity` are those of the model's other context. Only plain attention can be watched."""
    cells = min(capacity.context, MAX_CONTEXT)
    branches = 0 if flash or model.recurrent else BRANCHES
    taps = Taps()
    with llama_failures():
        options = replace(shared, cells=cells, slots=1 + branches, kv_type="f16", flash=flash)
        context = LlamaContext(model, options, taps)
    handles.callback(context.close)
    own = replace(capacity, context=cells, cells=cells, slots=2, parallel=2, batch=context.batch, fixed_prefill=CHUNK)
    return IsolatedContext(
        LlamaDecoder(model.vocabulary, context, own, handles),
        context,
        taps,
        TAP_POINTS.get(model.architecture),
        adapters,
        branches,
    )
