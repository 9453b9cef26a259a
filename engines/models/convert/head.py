"""Whether a converted model's output head must be kept at 16 bits.

A product with Q8_0 weights rounds its input too, by a scale that 32 floats share. Where a model's last states hold a
few huge values, as GPT-2's do, their neighbours are lost.

`python -m engines.models.convert.head FILE` prints the harm.
"""

import logging
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from engines.installation import module_command, python_path
from engines.models.store import recall, remember
from engines.types.messages import Floats
from native.cpu import usable_cores
from native.llama.context import ContextOptions, LlamaContext
from native.llama.gguf_index import map_tensor
from native.llama.model import LlamaModel

log = logging.getLogger(__name__)

VISIBLE_HARM = 0.005  # nats of KL divergence for a token; docs/models.md has the measurements
TEXT = (
    "The ferry left at seven, and by noon we could see the island. Anna asked Tom for the map, so Tom gave it to her. "
    "In 1950 about 300 people lived there; today the only shop sells bread, milk and stamps."
)
MAX_TOKENS = 64
LIKELIEST = 64  # tokens at each position; the others add nothing to the divergence
Q8_BLOCK = np.dtype([("scale", np.float16), ("values", np.int8, 32)])
Q8_0 = 8  # enum ggml_type


def is_harmed(weights: Path) -> bool:
    """Measured once for each file, in a process of its own: a worker could not yet recover from a crash here."""
    note = weights.with_name(f"{weights.name}.head.json")
    harm = recall(note)
    if harm is None:
        command = module_command("engines.models.convert.head", str(weights))
        environment = os.environ | {"PYTHONPATH": python_path()}
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if result.returncode:  # loading the file will name the cause
            log.debug("The harm to the output head was not measured: %s", result.stderr[-500:])
            return False
        harm = float(result.stdout.split()[-1])
        remember(note, harm)
    return bool(harm > VISIBLE_HARM)


def measure(weights: Path) -> float:
    """The mean KL divergence over TEXT between the model's own answers and those from unrounded states."""
    head = map_tensor(weights, "output.weight") or map_tensor(weights, "token_embd.weight")
    if not head or head.ggml_type != Q8_0:
        return 0.0
    with closing(LlamaModel([weights], repack=False)) as model:
        states, logits = _run(model)
        logit_scale = float(model.metadata(f"{model.architecture}.logit_scale") or 1)
    likeliest = np.argpartition(logits, -LIKELIEST)[:, -LIKELIEST:]
    blocks = np.asarray(head.data).view(Q8_BLOCK).reshape(logits.shape[1], -1)[likeliest]
    rows = (blocks["scale"][..., None].astype(np.float32) * blocks["values"]).reshape(*likeliest.shape, -1)
    rounded = np.take_along_axis(logits, likeliest, axis=1)
    exact = _log_softmax(rounded + np.einsum("tkw,tw->tk", rows, states - _rounded(states)) / logit_scale)
    return float((np.exp(exact) * (exact - _log_softmax(rounded))).sum(1).mean())


def _run(model: LlamaModel) -> tuple[Floats, Floats]:
    """The last states, [tokens, width], and the logits, [tokens, vocabulary]."""
    ids = np.array(model.vocabulary.encode(TEXT, marks=True)[:MAX_TOKENS], np.int32)
    batch = (ids, [0] * len(ids), range(len(ids)), [True] * len(ids))
    options = ContextOptions(cells=MAX_TOKENS, slots=1, batch=MAX_TOKENS, threads=usable_cores())
    with closing(LlamaContext(model, options)) as context:
        states = context.decode(*batch, hidden=True).copy()
        context.clear()
        return states, context.decode(*batch).copy()


def _rounded(states: Floats) -> Floats:
    blocks = states.reshape(len(states), -1, 32)
    scales = np.maximum(np.abs(blocks).max(2, keepdims=True) / 127, np.finfo(np.float32).tiny)
    return np.asarray(np.round(blocks / scales) * scales).reshape(states.shape)


def _log_softmax(logits: Floats) -> Floats:
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


if __name__ == "__main__":
    print(measure(Path(sys.argv[1])))
