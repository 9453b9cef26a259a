"""What a whisper.cpp file holds before its tensors: sizes, mel filters and the vocabulary."""

import io
import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType

from engines.models.convert.whisper import MAGIC
from engines.types.errors import Unavailable
from engines.types.messages import Floats

ENGLISH_VOCABULARY = 51_864


@dataclass(frozen=True, eq=False)
class ModelFile:
    """The header of a model's file."""

    vocabulary_size: int
    positions: int  # of the encoder: 1500, each 20 ms
    text_positions: int
    filters: Floats  # [bands, frequencies]
    pieces: list[bytes]  # of the text tokens
    distilled: bool = False  # its decoder was cut down and trained again, without translation, as large-v3-turbo's

    @property
    def multilingual(self) -> bool:
        return self.vocabulary_size > ENGLISH_VOCABULARY


def read_model_file(path: Path) -> ModelFile:
    with path.open("rb") as file:
        if file.read(4) != struct.pack("<i", MAGIC):
            raise Unavailable("The speech model's file is not in whisper.cpp's ggml format.")
        try:
            (size,) = _integers(file, 1)
            positions, _, _, encoder_layers = _integers(file, 4)  # the width and the heads lie between
            text_positions, _, _, decoder_layers = _integers(file, 4)
            _, _, bands, frequencies = _integers(file, 4)
            filters = np.frombuffer(file.read(4 * bands * frequencies), np.float32).reshape(bands, frequencies)
            pieces = [file.read(*_integers(file, 1)) for _ in range(*_integers(file, 1))]
            _check_tensors(file, path.stat().st_size)
        except (struct.error, ValueError, OSError):
            raise Unavailable("The speech model's file is truncated or damaged. Download it again.") from None
    return ModelFile(size, positions, text_positions, filters, pieces, distilled=decoder_layers < encoder_layers)


def _check_tensors(file: BinaryIO, size: int) -> None:
    """whisper.cpp would take a cut-off last tensor without a word."""
    while file.tell() != size:
        dimensions, name_length, kind = _integers(file, 3)
        block, block_bytes = GGML_QUANT_SIZES[GGMLQuantizationType(kind)]
        values = math.prod(_integers(file, dimensions))
        file.seek(abs(name_length + values // block * block_bytes), io.SEEK_CUR)


def _integers(file: BinaryIO, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}i", file.read(4 * count))
