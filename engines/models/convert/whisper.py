"""A Whisper checkpoint as a whisper.cpp ggml file: sizes, mel filters, vocabulary, then the tensors."""

import re
import struct
from pathlib import Path

import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

from engines.models.convert.checkpoint import Checkpoint
from engines.models.pieces import byte_level_bytes
from engines.types.errors import Unavailable
from native.whisper.model import quantised

MAGIC = 0x67676D6C
FILE_TYPES = {"F16": 1, "Q4_0": 2, "Q4_1": 3, "Q8_0": 7, "Q5_0": 8, "Q5_1": 9, "IQ4_NL": 19}  # enum ggml_ftype
QUANT_VERSION = 2  # stored in the thousands of the file type
SPECIAL = re.compile(r"<\|.+\|>")
FREQUENCIES = 201  # bins of a 400-sample transform at 16 kHz

# The header's fields, by their names in config.json.
SIZES = (
    "vocab_size",
    *("max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"),
    *("max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers"),
    "num_mel_bins",
)
# Applied in order to each tensor's name.
RENAMES = {
    "model.": "",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "layers": "blocks",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "final_layer_norm": "mlp_ln",
    "_layer_norm": "_ln",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
}


def write(checkpoint: Checkpoint, quant: str, path: Path) -> None:
    config = checkpoint.config
    filters = mel_filters(config["num_mel_bins"])
    pieces = _pieces(checkpoint)
    names = [name for name in checkpoint.shapes if name != "proj_out.weight"]  # tied to the token table
    with path.open("wb") as file:
        file.write(_integers(MAGIC, *(config[size] for size in SIZES), 1000 * QUANT_VERSION + FILE_TYPES[quant]))
        file.write(_integers(*filters.shape) + filters.tobytes())
        file.write(_integers(len(pieces)) + b"".join(_integers(len(piece)) + piece for piece in pieces))
        for index, source in enumerate(names):
            if index % 16 == 0:
                checkpoint.report(index / len(names))
            name = _renamed(source)
            values = checkpoint.tensor(source)
            kind = _storage_type(name, values.ndim, quant)
            shape = (*values.shape, 1) if "conv" in name and values.ndim == 1 else values.shape
            file.write(_integers(len(shape), len(name), kind, *reversed(shape)) + name.encode())
            file.write(quantised(values, kind))


def mel_filters(bands: int) -> NDArray[np.float32]:
    """[bands, frequencies]: triangles of equal area on Slaney's scale: linear to 1 kHz (15 mel), then logarithmic."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, bands + 2)
    corners = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    hertz = np.linspace(0, 8000, FREQUENCIES)
    triangles = [np.interp(hertz, corners[band : band + 3], [0, 1, 0]) for band in range(bands)]
    return np.asarray(triangles * (2 / (corners[2:] - corners[:-2]))[:, None], dtype=np.float32)


def _pieces(checkpoint: Checkpoint) -> list[bytes]:
    """The bytes of each text token. whisper.cpp numbers the special ones itself."""
    vocabulary = checkpoint.json("tokenizer.json").get("model", {}).get("vocab") or checkpoint.json("vocab.json")
    if not vocabulary:
        raise Unavailable(f"{checkpoint.name} has no tokenizer.json or vocab.json. Add its base model's.")
    texts = sorted((text for text in vocabulary if not SPECIAL.fullmatch(text)), key=vocabulary.__getitem__)
    return [byte_level_bytes(text) for text in texts]


def _renamed(name: str) -> str:
    for old, new in RENAMES.items():
        name = name.replace(old, new)
    return name


def _storage_type(name: str, dimensions: int, quant: str) -> Type:
    """whisper.cpp fixes each tensor's type: only the matrices follow the file's."""
    if dimensions == 1 or "positional" in name:
        return Type.F32
    return Type.F16 if dimensions == 3 else Type[quant]


def _integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)
