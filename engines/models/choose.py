"""Which of a repository's ready-made files to use."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from engines.types.errors import Unavailable

PREFERRED_QUANTS = ("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "F16", "BF16")
ONNX_QUANTS = ("Q4", "INT4")
_SPLIT = re.compile(r"(.*)-(\d{5})-of-(\d{5})\.gguf")


def is_projector(file: str) -> bool:
    return file.endswith(".gguf") and "mmproj" in file.lower()


def gguf_models(files: list[str]) -> list[str]:
    """Each language model once: a split one by its first part."""
    models = (file for file in files if file.endswith(".gguf") and not is_projector(file))
    return [file for file in models if parts_of(file)[0] == file]


def whisper_models(files: list[str]) -> list[str]:
    return [file for file in files if PurePosixPath(file).match("*ggml*.bin")]


def onnx_models(files: list[str]) -> list[str]:
    """The graphs that suit a CPU, if any is marked so. An old export's two halves give way to their merger."""
    graphs = [file for file in files if file.endswith(".onnx")]
    graphs = [file for file in graphs if "merged" in PurePosixPath(file).name] or graphs
    return [file for file in graphs if "cpu" in file.lower()] or graphs


def beside(file: str, names: Iterable[str], files: list[str]) -> list[str]:
    """Each of `names` that is in the folder of `file`, or else in the nearest one above it."""
    places = ([str(folder / name) for folder in PurePosixPath(file).parents] for name in names)
    return [found[0] for paths in places if (found := [path for path in paths if path in files])]


def parts_of(file: str) -> list[str]:
    split = _SPLIT.fullmatch(file)
    if not split:
        return [file]
    return [f"{split[1]}-{number:05}-of-{split[3]}.gguf" for number in range(1, max(1, int(split[3])) + 1)]


def by_quant(candidates: list[str], quant: str | None, preferred: Sequence[str] = PREFERRED_QUANTS) -> str:
    """The file of that quantisation, or of the best usual one."""
    for wanted in [quant] if quant else preferred:
        word = re.compile(rf"(?<![A-Z0-9]){re.escape(wanted)}(?![A-Z0-9_])")
        if matches := [file for file in candidates if word.search(file.upper())]:
            return min(matches, key=len)
    if quant:
        raise Unavailable(f"No file is quantised as {quant}. The choices are: {', '.join(candidates[:20])}.")
    return min(candidates, key=len)
