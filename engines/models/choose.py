"""Which of a repository's ready-made files to use."""

import re
from pathlib import PurePosixPath

from engines.errors import Unavailable

PREFERRED_QUANTS = ("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "F16", "BF16")
_SPLIT = re.compile(r"(.*)-(\d{5})-of-(\d{5})\.gguf")


def is_projector(file: str) -> bool:
    return file.endswith(".gguf") and "mmproj" in file.lower()


def gguf_models(files: list[str]) -> list[str]:
    """Each language model once: a split one by its first part."""
    models = (file for file in files if file.endswith(".gguf") and not is_projector(file))
    return [file for file in models if parts_of(file)[0] == file]


def whisper_models(files: list[str]) -> list[str]:
    return [file for file in files if PurePosixPath(file).match("*ggml*.bin")]


def parts_of(file: str) -> list[str]:
    split = _SPLIT.fullmatch(file)
    if not split:
        return [file]
    return [f"{split[1]}-{number:05}-of-{split[3]}.gguf" for number in range(1, max(1, int(split[3])) + 1)]


def by_quant(candidates: list[str], quant: str | None) -> str:
    """The file of that quantisation, or of the best usual one."""
    for wanted in [quant] if quant else PREFERRED_QUANTS:
        word = re.compile(rf"(?<![A-Z0-9]){re.escape(wanted)}(?![A-Z0-9_])")
        if matches := [file for file in candidates if word.search(file.upper())]:
            return min(matches, key=len)
    if quant:
        raise Unavailable(f"No file is quantised as {quant}. The choices are: {', '.join(candidates[:20])}.")
    return min(candidates, key=len)
