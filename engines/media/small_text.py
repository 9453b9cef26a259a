"""Whether a picture holds small print, which one tile is too coarse to read."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# A page is searched at two sizes (pixels on the longer side), since print shows best at about 12 pixels high.
EDGES = (768, 1536)
CELL = 48  # pixels on a side: a few letters wide and a few lines high
MIN_CONTRAST = 50  # grey levels between paper and ink
MIN_CELLS = 6


def has_small_text(image: Image.Image) -> bool:
    grey = image.convert("L")
    for edge in EDGES:
        size = [max(CELL, round(side * edge / max(grey.size))) for side in grey.size]
        pixels = np.asarray(grey.resize((size[0], size[1]), Image.Resampling.BILINEAR), np.int16)
        if max(printed_cells(pixels), printed_cells(pixels.T)) >= MIN_CELLS:
            return True
    return False


def printed_cells(pixels: NDArray[np.int16]) -> int:
    """Count cells where rows crossed by many strokes lie beside rows of bare paper, with such a cell next door.

    Fur and grass have the strokes but no bare rows; a horizon has bare rows but no strokes.
    """
    rows, columns = (side // CELL for side in pixels.shape)
    cells = pixels[: rows * CELL, : columns * CELL].reshape(rows, CELL, columns, CELL).swapaxes(1, 2)
    paper = np.median(cells, axis=(2, 3), keepdims=True)
    distance = np.abs(cells - paper)  # [rows, columns, CELL, CELL]
    contrast = np.percentile(distance, 98, axis=(2, 3), keepdims=True)
    ink = distance > contrast / 2
    edges = (ink[..., 1:] != ink[..., :-1]).sum(axis=3)
    bare = (distance < contrast / 4).all(axis=3)
    printed = (contrast[..., 0, 0] > MIN_CONTRAST) & ((edges >= 8).sum(axis=2) >= 5) & (bare.sum(axis=2) >= 4)
    return int((printed[:, 1:] & printed[:, :-1]).sum())
