"""Opening an ONNX graph and assembling its Runner."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from engines.models.convert.checkpoint import chat_template, read_json
from engines.models.files import ModelFiles
from engines.protocol.runner import Runner
from engines.types.errors import Unavailable
from engines.types.limits import MEGABYTE
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.sampling import DEFAULT_SAMPLING
from engines.worker.backends.onnx import chatglm
from engines.worker.backends.onnx.decoder import OnnxDecoder, OnnxModel
from engines.worker.backends.onnx.failures import onnx_failures
from engines.worker.backends.onnx.graph import CHATGLM, Graph
from engines.worker.generation.decoder import POOL_CONTEXTS, Capacity, Vocabulary
from engines.worker.generation.json_vocabulary import JsonVocabulary
from engines.worker.generation.prompt.builder import PromptBuilder
from engines.worker.generation.runner import TextRunner
from native.onnx import CPU, OnnxCache, OnnxSession, onnxruntime

BATCH = 256  # most graphs return logits for every token of a run, at up to 1 MB each
GPU_PROVIDERS = ("CUDAExecutionProvider", "DmlExecutionProvider")  # used unasked


def uses_gpu(spec: WorkerSpec) -> bool:
    return bool(_accelerators(spec))


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    with onnx_failures():
        return _assemble(files, spec, _accelerators(spec))


def _wanted(spec: WorkerSpec) -> list[str]:
    """The providers to prefer to the CPU's. A setting may leave out the ending of their names."""
    options = spec.options
    if options.onnx_providers is not None:
        names = (name.removesuffix("ExecutionProvider") + "ExecutionProvider" for name in options.onnx_providers)
        return [name for name in names if name != CPU]
    available = onnxruntime().get_available_providers()
    return [name for name in GPU_PROVIDERS if name in available and options.gpu_layers != 0]


def _accelerators(spec: WorkerSpec) -> list[str]:
    available = onnxruntime().get_available_providers()
    return [] if spec.gpu_failed else [name for name in _wanted(spec) if name in available]


def _assemble(files: ModelFiles, spec: WorkerSpec, accelerators: list[str]) -> Runner:
    options, path = spec.options, files.weights[0]
    side_files = {file.name: file for file in files.weights[1:]}
    config = _config(side_files)
    profile = options.onnx_profile and options.onnx_profile.expanduser() / path.stem
    if profile:
        profile.parent.mkdir(parents=True, exist_ok=True)
    session = OnnxSession(path, [*accelerators, CPU], threads=spec.threads, profile=profile)
    graph = Graph(session.inputs, session.outputs)
    layout = graph.layout(config["head_size"], in_place=config["in_place"])
    # A trial run shows a broken graph now, and not to the first visitor.
    rows, width = OnnxCache(session, layout).run(graph.feeds((0, 0), past=0, prefix=1, outputs=2), 2, 2).shape
    model = OnnxModel(session, graph, layout, all_logits=rows == 2)
    if not model.all_logits:  # so a draft cannot be checked
        spec = replace(spec, options=replace(options, speculate=False))

    vocabulary: Vocabulary
    if graph.family is CHATGLM:
        found = next((file for name, file in side_files.items() if name.endswith(".model")), None)
        if not found:
            raise Unavailable("The model's sentencepiece.model is missing.")
        vocabulary, positions, defaults = chatglm.ChatGlmVocabulary(found), chatglm.POSITIONS, chatglm.DEFAULTS
        builder: PromptBuilder = chatglm.ChatGlmPromptBuilder(vocabulary, options.chat_template or chatglm.TEMPLATE)
    else:
        vocabulary, positions, defaults = JsonVocabulary(side_files), config["positions"], DEFAULT_SAMPLING
        builder = PromptBuilder(vocabulary, options.chat_template or chat_template(side_files))
    vocabulary.size = min(vocabulary.size, width)
    capacity = _capacity(spec, positions, whole=graph.whole_prompts)

    card = (
        ("Graph", f"{path.name} ({graph.family.name}), {files.size / MEGABYTE:,.0f} MB"),
        ("Layers", str(graph.layers)),
        ("Vocabulary", f"{vocabulary.size:,} tokens"),
        ("Context", f"{capacity.context:,} tokens"),
        ("Runs on", session.providers[0]),
    )
    absent = [name for name in _wanted(spec) if name not in session.providers]
    notice = f"{' and '.join(absent)} cannot be used, so this model runs on {session.providers[0]}." if absent else ""
    info = ModelInfo("ONNX Runtime", context=capacity.context, card=card, notice=notice)
    runner = chatglm.ChatGlmRunner if graph.family is CHATGLM else TextRunner
    return runner(spec, info, OnnxDecoder(model, vocabulary, capacity, defaults), builder)


def _capacity(spec: WorkerSpec, positions: int | None, *, whole: bool) -> Capacity:
    options = spec.options
    context = min(filter(None, (options.context, positions)))
    # A graph that reads prompts whole gains nothing from the caches of past conversations.
    cells = max(context, options.cache_tokens or (1 if whole else POOL_CONTEXTS) * context)
    slots = (1 if whole else 2) * options.parallel
    return Capacity(
        context, cells, slots, options.parallel, BATCH, can_cut=not whole, whole_prompt=context if whole else 0
    )


def _config(side_files: Mapping[str, Path]) -> dict[str, Any]:
    """What the graph does not tell, from onnxruntime-genai's config or else from transformers'."""
    genai, usual = (read_json(side_files[n]) if n in side_files else {} for n in ("genai_config.json", "config.json"))
    model = genai.get("model", {})
    even_share = usual.get("hidden_size", 0) // usual.get("num_attention_heads", 1)
    return {
        "head_size": model.get("decoder", {}).get("head_size") or usual.get("head_dim") or even_share or None,
        "positions": model.get("context_length") or usual.get("max_position_embeddings") or usual.get("n_positions"),
        "in_place": genai.get("search", {}).get("past_present_share_buffer", False),
    }
