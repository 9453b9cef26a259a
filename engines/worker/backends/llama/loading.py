"""Opening a GGUF model and assembling its Runner."""

import logging
import math
from contextlib import ExitStack, closing
from dataclasses import replace

from engines.models.files import ModelFiles
from engines.protocol.runner import Runner
from engines.types.errors import Unavailable
from engines.types.limits import MEGABYTE
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.settings import ModelSettings
from engines.worker.backends.failures import llama_failures
from engines.worker.backends.llama.adapters import AdapterHost
from engines.worker.backends.llama.decoder import LlamaDecoder
from engines.worker.backends.llama.draft import open_draft
from engines.worker.backends.llama.lab.inspector import Inspector
from engines.worker.backends.llama.lab.loading import open_adapters, open_isolated
from engines.worker.backends.llama.lab.prompts import PromptReader
from engines.worker.backends.llama.lab.runner import LabParts, LabRunner
from engines.worker.backends.llama.metadata import normaliser, recommended_sampling
from engines.worker.backends.llama.pictures import MAX_IMAGE_ROWS, picture_layout
from engines.worker.backends.llama.token_table import open_table
from engines.worker.generation.decoder import POOL_CONTEXTS, Capacity
from engines.worker.generation.prompt.builder import PromptBuilder
from engines.worker.generation.prompt.tiles import TileEncoder
from engines.worker.generation.runner import TextRunner
from native import kernels
from native.cpu import usable_memory
from native.llama.context import ContextOptions, LlamaContext
from native.llama.ggml import free_gpu_memory
from native.llama.gguf_index import block_count
from native.llama.library import llama
from native.llama.model import LlamaModel
from native.llama.mtmd import Projector

log = logging.getLogger(__name__)

BATCH = 512
MAX_SCORE_BYTES = 1000 * MEGABYTE
WEIGHTS_SHARE_OF_GPU = 0.85  # of its free memory; the rest is for the KV pool and the buffers
NO_ROOM_ON_GPU = "Not one layer fits the GPU's free memory, so this model runs on the CPU."
NO_GPU = "The installed llama.cpp finds no GPU, so this model runs on the CPU."


def uses_gpu(spec: WorkerSpec) -> bool:
    try:
        return bool(llama().llama_supports_gpu_offload()) and spec.wants_gpu
    except (OSError, RuntimeError, AttributeError) as error:
        log.error("%s", error)
        raise Unavailable("The llama.cpp library is missing or does not fit. Run `python app.py doctor`.") from None


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    with llama_failures():
        if uses_gpu(spec):
            gpu_layers = _gpu_layers(files, spec)
            return _assemble(files, spec, gpu_layers, "" if gpu_layers else NO_ROOM_ON_GPU)
        return _assemble(files, spec, 0, "" if spec.options.gpu_layers in (0, "auto") else NO_GPU)


def _gpu_layers(files: ModelFiles, spec: WorkerSpec) -> int:
    """The setup's share of those that the owner asks for, or else of those that are expected to fit."""
    layers = block_count(files.weights[0]) + 1  # llama.cpp counts the output head as one
    wanted = spec.options.gpu_layers
    if isinstance(wanted, int) and wanted > 0:
        layers = min(layers, wanted)
    elif wanted == "auto" and (free := free_gpu_memory()):
        layers = min(layers, math.floor(layers * WEIGHTS_SHARE_OF_GPU * free / files.size))
    return math.floor(layers * spec.setup.gpu_share)


def _assemble(files: ModelFiles, spec: WorkerSpec, gpu_layers: int, notice: str) -> Runner:
    options = spec.options
    with ExitStack() as handles:
        # Weights that are read get huge pages and decode a tenth faster; mapped ones can be paged out.
        mmap = files.size > usable_memory() / 4 if options.mmap is None else options.mmap
        repack = spec.setup.products != "plain"
        model = LlamaModel(files.weights, gpu_layers=gpu_layers, mmap=mmap, mlock=options.mlock, repack=repack)
        handles.callback(model.close)
        template = options.chat_template or model.metadata("tokenizer.chat_template")
        builder = PromptBuilder(model.vocabulary, template, _context_length(model, options), normaliser(model))
        tiles = None
        if files.projector:
            projector = Projector(files.projector, model, threads=spec.threads, gpu=gpu_layers != 0)
            handles.callback(projector.close)
            if not projector.sees:
                raise Unavailable("The model's projector is not for images.")
            layout = picture_layout(files.projector, projector, model.vocabulary)
            tiles = TileEncoder(layout, options.tile_cache_mb * MEGABYTE, files.projector.stat().st_size / files.size)
        batch = MAX_IMAGE_ROWS if tiles else BATCH
        settings = _context_options(model, options, batch, spec.threads, gpu_layers)
        context = LlamaContext(model, settings)
        handles.callback(context.close)
        if kernels.handles() and not mmap:
            context.warm_up()
        capacity = _capacity(model, options, settings, context.batch)
        draft = open_draft(files.draft, model, settings, capacity, gpu_layers, handles) if files.draft else None
        adapters = open_adapters(model, spec)
        table = open_table(files.weights, model)
        card = _card(model, files, capacity, gpu_layers)
        info = ModelInfo("llama.cpp", context=capacity.context, width=model.input_width, card=card, notice=notice)
        info = replace(info, sampling=recommended_sampling(model))
        kept = handles.pop_all()
    decoder = LlamaDecoder(model.vocabulary, context, capacity, kept, has_draft=bool(draft))
    plain = TextRunner(spec, info, decoder, builder, table, tiles, draft)

    def with_lab(runner: TextRunner, spec: WorkerSpec, builder: PromptBuilder, settings: ContextOptions) -> Runner:
        # Checking a draft changes the shape of a step, and with it the rounding of its sums.
        exact = replace(spec, options=replace(spec.options, speculate=False))
        parts = LabParts(
            model=model,
            flash=settings.flash,
            open_context=lambda flash: open_isolated(model, settings, capacity, adapters, kept, flash),
            open_inspector=lambda threads: kept.enter_context(
                closing(Inspector(model, files.weights, spec.limits, threads))
            ),
            make_runner=lambda own: TextRunner(
                exact, replace(info, context=own.capacity.context), own, builder, table, tiles
            ),
            prompts=PromptReader(spec, decoder, info.width, builder, tiles),
            adapters=tuple(adapters),
        )
        return LabRunner(runner, parts)

    def for_adapter(spec: WorkerSpec, template: str, adapter: int) -> Runner:
        builder = PromptBuilder(model.vocabulary, template, capacity.context, normaliser(model))
        return with_lab(plain.for_adapter(spec, builder, adapter), spec, builder, replace(settings, adapter=adapter))

    return AdapterHost(with_lab(plain, spec, builder, settings), model, template, for_adapter)


def _context_length(model: LlamaModel, options: ModelSettings) -> int:
    length = options.context or model.trained_context
    scaled = options.rope_scale or options.rope_base
    return length if scaled else min(length, model.trained_context)  # past its training, a model's answers fall apart


def _context_options(
    model: LlamaModel, options: ModelSettings, batch: int, threads: int, gpu_layers: int
) -> ContextOptions:
    length = _context_length(model, options)
    cells = max(length, options.cache_tokens or POOL_CONTEXTS * length)
    # Plain attention needs an unquantised cache, and a buffer for its scores. After a thousand tokens it decodes a
    # third faster than llama.cpp's flash attention for CPUs, but not faster than Quartet's.
    needs_flash = options.kv_type.startswith("q") or model.recurrent or model.multi_rope
    suits_flash = gpu_layers != 0 or kernels.handles("attention") or 4 * cells * batch * model.heads > MAX_SCORE_BYTES
    return ContextOptions(
        cells=cells,
        slots=2 * options.parallel,
        batch=batch,
        threads=threads,
        kv_type=options.kv_type,
        flash=needs_flash or (suits_flash if options.flash_attention is None else options.flash_attention),
        rope_scaling=options.rope_scaling,
        rope_scale=options.rope_scale,
        rope_base=options.rope_base,
        yarn_original_context=options.yarn_original_context,
    )


def _capacity(model: LlamaModel, options: ModelSettings, settings: ContextOptions, batch: int) -> Capacity:
    return Capacity(
        context=_context_length(model, options),
        cells=settings.cells,
        slots=settings.slots,
        parallel=options.parallel,
        batch=batch,
        can_cut=not model.recurrent,
        sliding_window=model.sliding_window,
        multi_rope=model.multi_rope,
    )


def _card(model: LlamaModel, files: ModelFiles, capacity: Capacity, gpu_layers: int) -> tuple[tuple[str, str], ...]:
    entries = {
        "Name": model.metadata("general.name"),
        "Architecture": model.architecture,
        "Parameters": f"{model.parameters / 1e6:,.0f} million",
        "Weights": f"{model.quantisation}, {files.own_size / MEGABYTE:,.0f} MB",
        "Layers": f"{model.layers}, of width {model.input_width}",
        "Vocabulary": f"{model.vocabulary.size:,} tokens",
        "Context": f"{capacity.context:,} tokens (trained for {model.trained_context:,})",
        "Licence": model.metadata("general.license"),
        "Runs on": _device(model, gpu_layers),
    }
    return tuple((label, value) for label, value in entries.items() if value)


def _device(model: LlamaModel, gpu_layers: int) -> str:
    if gpu_layers > model.layers:
        return "GPU"
    return f"GPU for {gpu_layers} layers, CPU for the rest" if gpu_layers else "CPU"
