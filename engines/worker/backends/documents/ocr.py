"""Finding and reading the lines of print in a picture, by default with the two models in RapidOCR's wheel."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engines.types.events import Progress
from engines.worker.backends.documents.omissions import Omission
from engines.worker.backends.documents.recogniser import PrintRecogniser, Reading
from engines.worker.backends.documents.steps import Steps

Quad = NDArray[np.float32]  # [4, 2]: x and y in pixels, clockwise from the top left

DETECTOR = "PP-OCRv6_det_small.onnx"
RECOGNISER = "PP-OCRv6_rec_small.onnx"
# Lines are found on a smaller copy, at a cost that grows with its area, and then read at full size.
DETECTION_PIXELS = 800_000
MAX_ENLARGEMENT = 2
LONG_SHAPE = 3  # the longer side over the shorter, past which the shorter side sets the scale
LONG_BREADTH = 1024  # pixels on the shorter side of such a copy
MIN_LINE_HEIGHT = 12  # pixels on the copy. Finer print is looked for again at twice the size.
WINDOW = 1536  # pixels on the copy that are searched at once
OVERLAP = 192  # between windows, so that each line lies whole in one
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
    is_turned: bool
    omissions: set[Omission]  # why lines that were found were left out


class Ocr:
    """Text detection and recognition. The bundled models are loaded on first use, and nothing is downloaded."""

    def __init__(self, threads: int, share: Callable[[], int], recogniser: PrintRecogniser | None = None) -> None:
        self._threads = threads
        self._share = share  # the threads that this worker may use just now
        self._pool = ThreadPoolExecutor(threads)
        self._chosen = recogniser

    def read(self, image: Image.Image, is_wanted: Callable[[Quad], bool] | None = None) -> Steps[Scan]:
        quads = list(filter(is_wanted or (lambda _: True), (yield from self._find_lines(image))))
        turns = self._turns(image, quads)
        for turn in turns:
            quads = [_turned(quad, image.width, image.height, turn) for quad in quads]
            image = image.transpose(turn)
        readings: list[Reading] = []
        while len(readings) < len(quads):
            yield Progress("Reading the text", round(len(readings) / len(quads), 1))
            batch = quads[len(readings) : len(readings) + self._share()]
            readings += self._recognise([_crop(image, quad) for quad in batch])
        if not any(reading.is_print for reading in readings):
            return Scan(image, [], bool(turns), set())
        lines = []
        omissions = set()
        foreign = self._recogniser.in_other_script(readings)
        for quad, reading, is_foreign in zip(quads, readings, foreign, strict=True):
            if is_foreign:
                omissions.add(Omission.SCRIPT)
            elif reading.is_legible:
                lines.append(Line(quad, reading.text, reading.confidence))
            elif reading.is_long:
                omissions.add(Omission.UNCLEAR)
        if not any(len(line.text) > 1 for line in lines):  # an eye or a cup's handle, taken for a digit
            lines = []
        return Scan(image, lines, bool(turns), omissions)

    @cached_property
    def _detector(self) -> Any:
        return _open_detector(self._threads)

    @cached_property
    def _recogniser(self) -> PrintRecogniser:
        return self._chosen or PrintRecogniser(bundled(RECOGNISER))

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
        return float(np.mean([reading.confidence for reading in self._recognise(starts)]))

    def _recognise(self, crops: Sequence[Image.Image]) -> list[Reading]:
        return list(self._pool.map(self._recogniser.read, crops))


def bundled(model: str) -> Path:
    return Path(str(files("rapidocr") / "models" / model))


def _open_detector(threads: int) -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            # Given paths, it never looks for a model on the network.
            "Det.model_path": str(bundled(DETECTOR)),
            "Rec.model_path": str(bundled(RECOGNISER)),
            "Global.log_level": "critical",
            "Global.use_rec": False,
            "Global.use_cls": False,
            # Pictures come at the size that they are to be read at.
            "Global.use_preprocess_img": False,
            "Det.limit_type": "max",
            "Det.limit_side_len": 4 * WINDOW,
            "Det.max_candidates": 3000,
            "EngineConfig.onnxruntime.intra_op_num_threads": threads,
        }
    )


def _bgr(image: Image.Image) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])


def _sides(quad: Quad) -> tuple[float, float]:
    """Width and height."""
    return max(1, math.dist(quad[0], quad[1])), max(1, math.dist(quad[0], quad[3]))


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
