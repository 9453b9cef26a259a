"""How a picture is cut into tiles, and which tokens go between them."""

import math
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from engines.types.errors import BadInput
from engines.types.messages import Picture, Rows, Tokens
from engines.worker.generation.prompt.tiles import Layout, Pixels, Tile
from native.llama.model import LlamaVocabulary
from native.llama.mtmd import ImageChunk, Projector

# Rows that see each other must fit one batch, or llama.cpp aborts. The context's batch is this large.
MAX_IMAGE_ROWS = 1536
EDGES = {"low": 512, "high": 1536}  # pixels on the longer side, where mtmd does the tiling
MAX_GRID = 4  # tiles on a side that Idefics3 models were trained with
MIN_SIDE = 32  # pixels; thinner images fall below one patch


def picture_layout(path: Path, projector: Projector, vocabulary: LlamaVocabulary) -> Callable[[Picture], Layout]:
    import gguf

    fields = gguf.GGUFReader(path).fields
    kind = fields.get("clip.projector_type")
    if kind and kind.contents() == "idefics3" and "<global-img>" in vocabulary.control_tokens:
        return _Grid(projector, vocabulary, fields["clip.vision.image_size"].contents()).lay_out
    return partial(_lay_out_by_mtmd, projector)


def _lay_out_by_mtmd(projector: Projector, picture: Picture) -> Layout:
    """Any projector: detail sets the image's size, and mtmd makes of it what the model expects."""
    height, width, _ = picture.pixels.shape
    scale = min(1, EDGES[picture.detail] / max(height, width))
    while True:
        pixels = _resize(picture.pixels, *(max(MIN_SIDE, round(side * scale)) for side in (width, height)))
        with projector.split(pixels) as chunks:
            if all(not isinstance(chunk, ImageChunk) or chunk.rows <= MAX_IMAGE_ROWS for chunk in chunks):
                break
        scale *= 0.8
        if max(pixels.shape) == MIN_SIDE:
            raise BadInput(f"This projector makes more than {MAX_IMAGE_ROWS} rows of even a tiny image.")
    return [
        Tile(chunk.rows, cut=lambda: pixels, chunk=index, encode=partial(_encode, projector))
        if isinstance(chunk, ImageChunk)
        else Tokens(chunk)
        for index, chunk in enumerate(chunks)
    ]


class _Grid:
    """SmolVLM and other Idefics3 models: square tiles, then the whole picture as one more.

    mtmd enlarges every image to the full grid, and encodes a lone tile twice. Cutting the tiles here avoids
    both, and lets a tile be cached by its own pixels.
    """

    def __init__(self, projector: Projector, vocabulary: LlamaVocabulary, side: int) -> None:
        self._projector = projector
        self._vocabulary = vocabulary
        self._side = side
        with projector.split(np.zeros((side, side, 3), np.uint8)) as chunks:
            images = [(index, chunk.rows) for index, chunk in enumerate(chunks) if isinstance(chunk, ImageChunk)]
        self._overview, self._rows = images[-1]

    def lay_out(self, picture: Picture) -> Layout:
        side = self._side
        columns, rows = self._grid(picture.pixels)
        sheet = cache(partial(_resize, picture.pixels, columns * side, rows * side))
        overview = cache(partial(_resize, picture.pixels, side, side))

        def square(row: int, column: int) -> Pixels:
            return sheet()[row * side :, column * side :][:side, :side]

        layout: Layout = []
        if picture.detail == "high":
            for row in range(rows):
                for column in range(columns):
                    newline = "\n" if row and not column else ""
                    layout.append(self._text(f"{newline}<fake_token_around_image><row_{row + 1}_col_{column + 1}>"))
                    layout.append(self._tile(partial(square, row, column)))
        layout.append(self._text(("\n\n" if layout else "") + "<fake_token_around_image><global-img>"))
        return [*layout, self._tile(overview), self._text("<fake_token_around_image>")]

    def _grid(self, pixels: Pixels) -> tuple[int, int]:
        """Enough tiles to keep every pixel, and at least two on the longer side."""
        height, width, _ = pixels.shape
        longer = min(MAX_GRID, max(2, math.ceil(max(width, height) / self._side)))
        columns, rows = (math.ceil(longer * side / max(width, height)) for side in (width, height))
        return columns, rows

    def _text(self, text: str) -> Tokens:
        return Tokens(tuple(self._vocabulary.encode(text, special=True)))

    def _tile(self, cut: Callable[[], Pixels]) -> Tile:
        return Tile(self._rows, cut=cut, chunk=self._overview, encode=partial(_encode, self._projector))


def _encode(projector: Projector, pixels: Pixels, index: int, threads: int) -> Rows:
    projector.set_threads(threads)
    with projector.split(pixels) as chunks:
        chunk = chunks[index]
        assert isinstance(chunk, ImageChunk)
        advance = None if chunk.positions is None else chunk.advance
        return Rows(projector.encode(chunk), chunk.causal, chunk.positions, advance)


def _resize(pixels: Pixels, width: int, height: int) -> Pixels:
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.LANCZOS))
