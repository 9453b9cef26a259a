"""Reading one line of print with a PP-OCR recogniser, and telling when its alphabet is the wrong one."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from engines.types.errors import Unavailable
from engines.worker.backends.documents.notation import RIGHT_TO_LEFT, is_right_to_left

HEIGHT = 48  # pixels of a line, as the model takes it
MIN_WIDTH = 96
GAP_FRAMES = 6  # of 8 pixels each
GAP_LETTERS = 3.5
LEFT_TO_RIGHT = re.compile(r"[A-Za-z\d]+(?:[ .,:/-][A-Za-z]+|[.,:/-]\d+)*")
BRACKETS = str.maketrans("()[]", ")(][")

# A recogniser drops the letters that it lacks, or gives their look-alikes, and is as sure as ever.
MIN_CONFIDENCE = 0.6  # of a line that is kept
DOUBTFUL = 0.8
SURE = 0.97
MIN_DENSITY = 0.5  # characters in each line height of width. Print has about two.
THIN = 1.0
GREEK_WORD = re.compile("[α-ω]{3}")
GREEK_IN_LATIN = re.compile("[A-Za-zà-ÿ][α-λν-ω]|[α-λν-ω][A-Za-zà-ÿ]")  # but for the μ of units
VIETNAMESE = re.compile("[ơưƠƯồẠ]|đ[àáâăêìíòóôùú]")
CYRILLIC_CAPITALS = re.compile(r"[ABCEHKMOPTXY\W\d]+")  # as they look


class Reading(NamedTuple):
    """What the recogniser made of a line."""

    text: str
    confidence: float
    shape: float  # its width over its height

    @property
    def density(self) -> float:
        return sum(1 + (unicodedata.east_asian_width(char) == "W") for char in self.text) / self.shape

    @property
    def is_long(self) -> bool:
        """A square box is more often a logo or a speck than a word."""
        return self.shape > 3

    @property
    def is_print(self) -> bool:
        """In any script, and not a row of things in a photograph."""
        return self.shape > 6 or (len(self.text) > 1 and self.confidence >= MIN_CONFIDENCE)

    @property
    def is_legible(self) -> bool:
        return (
            bool(self.text) and self.confidence >= MIN_CONFIDENCE and (self.density >= MIN_DENSITY or not self.is_long)
        )


class PrintRecogniser:
    """`config` is PaddleOCR's inference.yml, which has the alphabet where the model's own file does not."""

    def __init__(self, model: Path, config: Path | None = None) -> None:
        import onnxruntime
        import yaml

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # One line is too little work to divide, so each thread takes its own.
        options.enable_cpu_mem_arena = False  # which would keep the memory of the widest line
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            letters = self._session.get_modelmeta().custom_metadata_map.get("character", "").splitlines()
            if config:
                letters = yaml.safe_load(config.read_bytes())["PostProcess"]["character_dict"]
            self._alphabet = ["", *map(str, letters), " "]
            classes = self._scores(Image.new("RGB", (MIN_WIDTH, HEIGHT))).shape[1]
        except Exception as error:  # ONNX Runtime's errors have no base of their own
            raise Unavailable(f"{model.name}, of the setting `ocr`, is not a PP-OCR recogniser: {error}") from None
        if classes not in (len(letters) + 1, len(letters) + 2):
            raise Unavailable(f"{model.name}, of the setting `ocr`, needs its own inference.yml beside it.")
        self._letters = frozenset(self._alphabet)

    def read(self, line: Image.Image) -> Reading:
        scores = self._scores(line)
        best = scores.argmax(axis=1)
        frames = np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0))  # CTC: no blanks, and no repeats
        if not len(frames):
            return Reading("", 0.0, line.width / line.height)
        pitch = np.median(np.diff(frames)) if len(frames) > 1 else 0
        spaces = ["", *(" " * _is_space(scores[before:after, -1], pitch) for before, after in pairwise(frames))]
        text = "".join(space + self._alphabet[best[frame]] for space, frame in zip(spaces, frames, strict=True))
        confidence = float(scores[frames, best[frames]].mean())
        return Reading(_in_reading_order(" ".join(text.split())), confidence, line.width / line.height)

    def in_other_script(self, readings: Sequence[Reading]) -> list[bool]:
        """Which of a page's lines are in a script that the alphabet lacks. It takes the whole page to tell."""
        text = " ".join(reading.text for reading in readings)
        if "ệ" not in self._letters and VIETNAMESE.search(text):
            return [not reading.text.isascii() or reading.confidence < SURE for reading in readings]
        has_gaps = any(reading.is_long and reading.density < THIN for reading in readings)
        if (
            "Ж" not in self._letters
            and has_gaps
            and CYRILLIC_CAPITALS.fullmatch(text)
            and sum(map(str.isalpha, text)) > 9
        ):
            return [True] * len(readings)
        suspects = list(map(self._is_suspect, readings))
        if sum(suspects) < max(1, sum(reading.is_long for reading in readings) / 2):
            return [self._is_greek(reading) for reading in readings]
        return [is_suspect or reading.confidence < SURE for is_suspect, reading in zip(suspects, readings, strict=True)]

    def _is_suspect(self, reading: Reading) -> bool:
        is_mixed = reading.confidence < SURE and GREEK_IN_LATIN.search(reading.text) is not None
        is_weak = reading.confidence < DOUBTFUL or reading.density < THIN
        return reading.is_long and (is_mixed or is_weak or self._is_greek(reading))

    def _is_greek(self, reading: Reading) -> bool:
        """The bundled alphabet has the letters that formulas use, but none with an accent."""
        return "ά" not in self._letters and GREEK_WORD.search(reading.text) is not None

    def _scores(self, line: Image.Image) -> np.ndarray:
        """[frames, alphabet]"""
        width = max(1, round(HEIGHT * line.width / line.height))
        # Not `resize`, which smooths more than the model was trained on.
        scaled = line.transform((width, HEIGHT), Image.Transform.EXTENT, (0, 0, *line.size), Image.Resampling.BILINEAR)
        pixels = np.asarray(scaled, np.float32)[..., ::-1] / 127.5 - 1
        batch = np.pad(pixels, ((0, 0), (0, max(0, MIN_WIDTH - width)), (0, 0))).transpose(2, 0, 1)[None]
        return np.asarray(self._session.run(None, {self._session.get_inputs()[0].name: batch})[0][0])


def _is_space(chances: np.ndarray, pitch: float) -> bool:
    """The model often gives no space for a wide gap. `chances` are those of a space, from one letter to the next."""
    is_wide = len(chances) >= max(GAP_FRAMES, GAP_LETTERS * pitch)
    return bool(is_wide or (len(chances) >= 2 * pitch and chances.max() > 0.3))


def _in_reading_order(seen: str) -> str:
    """A recogniser goes from left to right, whatever the script."""
    if is_right_to_left(seen):
        return LEFT_TO_RIGHT.sub(lambda span: span[0][::-1], seen)[::-1].translate(BRACKETS)
    return re.sub(f"{RIGHT_TO_LEFT.pattern}+(?: {RIGHT_TO_LEFT.pattern}+)*", lambda span: span[0][::-1], seen)
