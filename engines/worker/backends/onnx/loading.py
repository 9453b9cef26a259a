"""Opening an ONNX graph and assembling its Runner."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from engines.models.convert.checkpoint import chat_template, read_json
from engines.models.files import ModelFiles
from engines.protocol.runner import Runner
from engines.types.errors import Unavailable
from engines.types.limits import MEGABYTE
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.sampling import DEFAULT_SAMPLING, Sampling
from engines.types.settings import ModelSettings
from engines.worker.backends.failures import onnx_failures
from engines.worker.backends.onnx import chatglm
from engines.worker.backends.onnx.decoder import OnnxDecoder, OnnxModel
from engines.worker.backends.onnx.graph import CHATGLM, Graph
from engines.worker.generation.decoder import POOL_CONTEXTS, Capacity, Vocabulary
from engines.worker.generation.json_vocabulary import JsonVocabulary
from engines.worker.generation.prompt.builder import PromptBuilder
from engines.worker.generation.runner import TextRunner
from native.onnx import CPU, OnnxCache, OnnxSession, onnxruntime

BATCH = 256  # most graphs return logits for every token of a run, at up to 1 MB each
GPU_PROVIDERS = ("CUDAExecutionProvider", "DmlExecutionProvider")  # used unasked


@dataclass(frozen=True)
class _Config:
    """What a graph does not tell about itself."""

    head_size: int | None
    trained_context: int | None
    in_place: bool  # past and present share one buffer


@dataclass(frozen=True)
class _TextParts:
    """What differs between the families, around the graph."""

    vocabulary: Vocabulary
    builder: PromptBuilder
    trained_context: int | None
    sampling: Sampling
    runner: type[TextRunner]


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
    return [name for name in _wanted(spec) if name in available] if spec.setup.gpu_share else []


def _assemble(files: ModelFiles, spec: WorkerSpec, accelerators: list[str]) -> Runner:
    path = files.weights[0]
    side_files = {file.name: file for file in files.weights[1:]}
    config = _read_config(side_files)
    profile = _profile_prefix(spec.options, path)
    session = OnnxSession(path, [*accelerators, CPU], threads=spec.threads, profile=profile)
    graph = Graph(session.inputs, session.outputs)
    layout = graph.layout(config.head_size, in_place=config.in_place)

    # A trial run of two tokens shows a broken graph now, and not to the first visitor.
    feeds = graph.feeds((0, 0), past=0, prefix=1, outputs=2)
    logit_rows, logit_width = OnnxCache(session, layout).run(feeds, 2, 2).shape
    model = OnnxModel(session, graph, layout, all_logits=logit_rows == 2)
    if not model.all_logits:  # so a draft cannot be checked
        spec = replace(spec, options=replace(spec.options, speculate=False))

    if graph.family is CHATGLM:
        text = _chatglm_parts(side_files, spec.options)
    else:
        text = _modern_parts(side_files, spec.options, config)
    text.vocabulary.size = min(text.vocabulary.size, logit_width)
    capacity = _capacity(spec.options, text.trained_context, whole_prompts=graph.whole_prompts)

    card = (
        ("Graph", f"{path.name} ({graph.family.name}), {files.size / MEGABYTE:,.0f} MB"),
        ("Layers", str(graph.layers)),
        ("Vocabulary", f"{text.vocabulary.size:,} tokens"),
        ("Context", f"{capacity.context:,} tokens"),
        ("Runs on", session.providers[0]),
    )
    info = ModelInfo("ONNX Runtime", context=capacity.context, card=card, notice=_provider_notice(spec, session))
    decoder = OnnxDecoder(model, text.vocabulary, capacity, text.sampling)
    return text.runner(spec, info, decoder, text.builder)


def _profile_prefix(options: ModelSettings, graph_file: Path) -> Path | None:
    """What the path of ONNX Runtime's trace starts with. Its folder is made here."""
    if options.onnx_profile is None:
        return None
    folder = options.onnx_profile.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder / graph_file.stem


def _provider_notice(spec: WorkerSpec, session: OnnxSession) -> str:
    absent = [name for name in _wanted(spec) if name not in session.providers]
    if not absent:
        return ""
    return f"{' and '.join(absent)} cannot be used, so this model runs on {session.providers[0]}."


def _modern_parts(side_files: Mapping[str, Path], options: ModelSettings, config: _Config) -> _TextParts:
    vocabulary = JsonVocabulary(side_files)
    builder = PromptBuilder(vocabulary, options.chat_template or chat_template(side_files))
    return _TextParts(vocabulary, builder, config.trained_context, DEFAULT_SAMPLING, TextRunner)


def _chatglm_parts(side_files: Mapping[str, Path], options: ModelSettings) -> _TextParts:
    tokenizers = [file for name, file in side_files.items() if name.endswith(".model")]
    if not tokenizers:
        raise Unavailable("The model's sentencepiece.model is missing.")
    vocabulary = chatglm.ChatGlmVocabulary(tokenizers[0])
    builder = chatglm.ChatGlmPromptBuilder(vocabulary, options.chat_template or chatglm.TEMPLATE)
    return _TextParts(vocabulary, builder, chatglm.POSITIONS, chatglm.DEFAULTS, chatglm.ChatGlmRunner)


def _capacity(options: ModelSettings, trained_context: int | None, *, whole_prompts: bool) -> Capacity:
    context = min(limit for limit in (options.context, trained_context) if limit)
    if whole_prompts:  # such a graph gains nothing from the caches of past conversations
        usual_cells = context
        slots = options.parallel
    else:
        usual_cells = POOL_CONTEXTS * context
        slots = 2 * options.parallel
    return Capacity(
        context=context,
        cells=max(context, options.cache_tokens or usual_cells),
        slots=slots,
        parallel=options.parallel,
        batch=BATCH,
        can_cut=not whole_prompts,
        whole_prompt=context if whole_prompts else 0,
    )


def _read_config(side_files: Mapping[str, Path]) -> _Config:
    """From onnxruntime-genai's config, or else from transformers'."""
    genai = _json_if_present(side_files, "genai_config.json")
    genai_model = genai.get("model", {})
    transformers = _json_if_present(side_files, "config.json")
    stated_head_size = genai_model.get("decoder", {}).get("head_size") or transformers.get("head_dim")
    width_per_head = transformers.get("hidden_size", 0) // transformers.get("num_attention_heads", 1)
    positions = transformers.get("max_position_embeddings") or transformers.get("n_positions")
    return _Config(
        head_size=stated_head_size or width_per_head or None,
        trained_context=genai_model.get("context_length") or positions,
        in_place=genai.get("search", {}).get("past_present_share_buffer", False),
    )


def _json_if_present(side_files: Mapping[str, Path], name: str) -> dict[str, Any]:
    return read_json(side_files[name]) if name in side_files else {}
