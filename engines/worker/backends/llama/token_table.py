"""Reading the token table from a GGUF file, since llama.cpp does not hand it out."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engines.types.messages import Floats
from engines.worker.generation.token_table import TokenTable
from native.llama.gguf_index import map_tensor
from native.llama.model import LlamaModel

# These look up more for each token than its one row, so a row cannot stand in for a token.
PER_LAYER_EMBEDDINGS = ("gemma3n", "gemma4")
# llama.cpp multiplies these models' token rows by the root of the width, and injected rows by nothing. It scales both
# alike for Granite and the earlier Gemmas, so theirs are handed out as they are stored.
SCALES_TOKENS_ONLY = ("gemma3", "gemma-embedding")


def open_table(parts: Sequence[Path], model: LlamaModel) -> TokenTable | None:
    architecture = model.metadata("general.architecture")
    stored = next(filter(None, (map_tensor(part, "token_embd.weight") for part in parts)), None)
    if stored is None or architecture.startswith(PER_LAYER_EMBEDDINGS):
        return None
    blocks = stored.data.reshape(model.vocabulary.size, -1)

    def read(ids: NDArray[np.intp]) -> Floats:
        import gguf  # a quarter of a second that only the lab needs

        rows = gguf.dequantize(np.asarray(blocks[ids]), gguf.GGMLQuantizationType(stored.ggml_type))
        scale = math.sqrt(rows.shape[1]) if architecture.startswith(SCALES_TOKENS_ONLY) else 1
        # Some vision models take extra floats after each row, which are zero for tokens.
        return np.pad(np.asarray(rows * scale, np.float32), ((0, 0), (0, model.input_width - rows.shape[1])))

    return TokenTable(model.vocabulary, read)
