"""Finding and reading the lines of print in a picture, with the two models in RapidOCR's wheel."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engines.types.events import Progress
from engines.worker.backends.documents.steps import Steps

Quad = NDArray[np.float32]  # [4, 2]: x and y in pixels, clockwise from the top left

# Lines are found on a smaller copy, at a cost that grows with its area, and then read at full size.
DETECTION_PIXELS = 800_000
MAX_ENLARGEMENT = 2
LONG_SHAPE = 3  # the longer side over the shorter, past which the shorter side sets the scale
LONG_BREADTH = 1024  # pixels on the shorter side of such a copy
MIN_LINE_HEIGHT = 12  # pixels on the copy. Finer print is looked for again at twice the size.
WINDOW = 1536  # pixels on the copy that are searched at once
OVERLAP = 192  # between windows, so that each line lies whole in one
MIN_CONFIDENCE = 0.6  # of a line that is kept
SURE = 0.95  # the confidence at which a page is not tried upside down
ORIENTATION_LINES = 3
MAX_LINE_SHAPE = 200  # width over height


@dataclass(frozen=True, eq=False)
class Line:
    """A run of print with no wide gap in it."""

    quad: Quad
    text: str
    confidence: float


@dataclass(frozen=True)
class Scan:
    """What OCR made of a picture."""

    image: Image.Image  # turned so that its print is upright
    lines: list[Line]
    illegible: int  # lines that were found and could not be read


class Ocr:
    """Text detection and recognition. The models are loaded on first use, and nothing is downloaded."""

    def __init__(self, threads: int, share: Callable[[], int]) -> None:
        self._threads = threads
        self._share = share  # the threads that this worker may use just now
        self._pool = ThreadPoolExecutor(threads)

    def read(self, image: Image.Image) -> Steps[Scan]:
        quads = yield from self._find_lines(image)
        for turn in self._turns(image, quads):
            quads = [_turned(quad, image.width, image.height, turn) for quad in quads]
            image = image.transpose(turn)
        lines: list[Line] = []
        while len(lines) < len(quads):
            yield Progress("Reading the text", round(len(lines) / len(quads), 1))
            batch = quads[len(lines) : len(lines) + self._share()]
            readings = self._recognise([_crop(image, quad) for quad in batch])
            lines += [Line(quad, *reading) for quad, reading in zip(batch, readings, strict=True)]
        legible = [line for line in lines if line.text and line.confidence >= MIN_CONFIDENCE]
        if not any(len(line.text) > 1 for line in legible):  # an eye or a cup's handle, taken for a digit
            legible = []
        # A square box is more often a logo or a speck than a word.
        illegible = sum(_shape(line.quad) > 3 for line in set(lines).difference(legible))
        return Scan(image, legible, illegible)

    @cached_property
    def _detector(self) -> Any:
        return _open_rapidocr(self._threads, use_det=True, use_rec=False)

    @cached_property
    def _recogniser(self) -> Any:
        """One line is too little work to divide, so each thread takes a line of its own."""
        return _open_rapidocr(1, use_det=False, use_rec=True)

    def _find_lines(self, image: Image.Image) -> Steps[list[Quad]]:
        short, long = sorted(image.size)
        if long > LONG_SHAPE * short:
            scale = min(1, LONG_BREADTH / short)
        else:
            scale = min(MAX_ENLARGEMENT, math.sqrt(DETECTION_PIXELS / (short * long)))
        quads = yield from self._detect(image, scale)
        heights = [min(_sides(quad)) * scale for quad in quads]
        if heights and scale < 1 and np.percentile(heights, 25) < MIN_LINE_HEIGHT:
            quads = yield from self._detect(image, min(1, 2 * scale))
        return quads

    def _detect(self, image: Image.Image, scale: float) -> Steps[list[Quad]]:
        """A long picture is searched in windows. A line belongs to the one whose middle it is nearest to."""
        size = np.maximum(32, np.round(np.multiply(image.size, scale))).astype(int)
        pixels = _bgr(image.resize((size[0], size[1]), Image.Resampling.BILINEAR))
        axis = int(size.argmax())
        starts = range(0, max(1, size[axis] - OVERLAP), WINDOW - OVERLAP)
        quads = []
        for start in starts:
            yield Progress("Finding the text")
            window = pixels[start : start + WINDOW] if axis else pixels[:, start : start + WINDOW]
            low = OVERLAP / 2 if start else 0
            high = WINDOW if start == starts[-1] else WINDOW - OVERLAP / 2
            found = self._detector(np.ascontiguousarray(window)).boxes
            for quad in () if found is None else np.array(found, np.float32):
                if low <= quad[:, axis].mean() < high:
                    quad[:, axis] += start
                    quads.append((quad * image.size / size).astype(np.float32))
        return quads

    def _turns(self, image: Image.Image, quads: Sequence[Quad]) -> list[Image.Transpose]:
        """What sets a page upright that was scanned sideways or upside down."""
        longest = sorted(quads, key=lambda quad: -max(_sides(quad)))[:ORIENTATION_LINES]
        if not longest:
            return []
        crops = [_crop(image, quad) for quad in longest]
        turns = []
        if all(crop.height > 2 * crop.width for crop in crops):
            turns.append(Image.Transpose.ROTATE_90)
            crops = [crop.transpose(Image.Transpose.ROTATE_90) for crop in crops]
        upright = self._confidence(crops)
        if upright < SURE:
            inverted = self._confidence([crop.transpose(Image.Transpose.ROTATE_180) for crop in crops])
            if inverted > max(upright + 0.05, 0.8):
                turns.append(Image.Transpose.ROTATE_180)
        return turns

    def _confidence(self, crops: Sequence[Image.Image]) -> float:
        """The first few words of each line are enough to judge by."""
        starts = [crop.crop((0, 0, min(crop.width, 8 * crop.height), crop.height)) for crop in crops]
        return float(np.mean([confidence for _, confidence in self._recognise(starts)]))

    def _recognise(self, crops: Sequence[Image.Image]) -> list[tuple[str, float]]:
        """The text of each line, and the confidence in it."""
        results = self._pool.map(self._recogniser, map(_bgr, crops))
        return [(result.txts[0].strip(), float(result.scores[0])) if result.txts else ("", 0.0) for result in results]


def _open_rapidocr(threads: int, *, use_det: bool, use_rec: bool) -> Any:
    from rapidocr import RapidOCR

    models = files("rapidocr") / "models"
    return RapidOCR(
        params={
            # Given paths, it never looks for a model on the network.
            "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
            "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
            "Global.log_level": "critical",
            "Global.use_det": use_det,
            "Global.use_rec": use_rec,
            "Global.use_cls": False,
            # Pictures come at the size that they are to be read at.
            "Global.use_preprocess_img": False,
            "Det.limit_type": "max",
            "Det.limit_side_len": 4 * WINDOW,
            "Det.max_candidates": 3000,
            "Rec.rec_img_shape": [3, 48, 96],  # the last is the width that a short line is padded to
            "EngineConfig.onnxruntime.intra_op_num_threads": threads,
        }
    )


def _bgr(image: Image.Image) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])


def _sides(quad: Quad) -> tuple[float, float]:
    """Width and height."""
    return max(1, math.dist(quad[0], quad[1])), max(1, math.dist(quad[0], quad[3]))


def _shape(quad: Quad) -> float:
    width, height = _sides(quad)
    return width / height


def _crop(image: Image.Image, quad: Quad) -> Image.Image:
    """The line, made level."""
    width, height = map(round, _sides(quad))
    corners = quad[[0, 3, 2, 1]].flatten().tolist()  # Pillow goes anticlockwise
    size = (min(width, MAX_LINE_SHAPE * height), height)
    return image.transform(size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC)


def _turned(quad: Quad, width: int, height: int, turn: Image.Transpose) -> Quad:
    """Where a line lies once its picture has made a quarter turn anticlockwise, or a half turn."""
    x, y = quad.T
    if turn == Image.Transpose.ROTATE_90:
        return np.roll(np.stack([y, width - x], axis=1), -1, axis=0)
    return np.roll(np.stack([width - x, height - y], axis=1), 2, axis=0)
