"""Which of a repository's ready-made files to use."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from engines.types.errors import Unavailable

PREFERRED_QUANTS = (
    *("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0"),
    *("Q4_K_XL", "MXFP4", "MXFP4_MOE", "Q4_K_S", "IQ4_NL", "IQ4_XS"),
    *("F16", "BF16"),
)
ONNX_QUANTS = ("Q4", "INT4")
_SPLIT = re.compile(r"(.*)-(\d{5})-of-(\d{5})\.gguf")
# Only at the start: `Qwen-MTP-Q4_K_M.gguf` is a whole model that has such a head.
_DRAFT_HEAD = re.compile(r"(mtp|eagle3|dflash|dspark)[-_.]")
# Only without a type: `Model-Q4_K_M-imatrix.gguf` is a model that was quantised with one.
_IMPORTANCE_MATRIX = re.compile(r"imatrix|(?!.*(?<![a-z0-9])i?q\d_).*imatrix")


def is_projector(file: str) -> bool:
    return file.endswith(".gguf") and "mmproj" in file.lower()


def own_projector(file: str) -> str:
    """The name that `convert` gives the projector of this file."""
    path = PurePosixPath(file)
    return str(path.with_name(f"mmproj-{path.name}"))


def is_accessory(file: str) -> bool:
    """A GGUF file that goes with a model, and is not one."""
    name = PurePosixPath(file).name.lower()
    return name.endswith(".gguf") and bool(_DRAFT_HEAD.match(name) or _IMPORTANCE_MATRIX.match(name))


def gguf_models(files: list[str]) -> list[str]:
    """Each language model once: a split one by its first part."""
    ggufs = (file for file in files if file.endswith(".gguf") and parts_of(file)[0] == file)
    return [file for file in ggufs if not is_projector(file) and not is_accessory(file)]


def whisper_models(files: list[str]) -> list[str]:
    return [file for file in files if PurePosixPath(file).match("*ggml*.bin")]


def onnx_models(files: list[str]) -> list[str]:
    """The graphs that suit a CPU, if any is marked so. An old export's two halves give way to their merger."""
    graphs = [file for file in files if file.endswith(".onnx")]
    graphs = [file for file in graphs if "merged" in PurePosixPath(file).name] or graphs
    return [file for file in graphs if "cpu" in file.lower()] or graphs


def beside(file: str, names: Iterable[str], files: list[str]) -> dict[str, str]:
    """The path of each of `names` that is in the folder of `file`, or else in the nearest one above it."""
    found: dict[str, str] = {}
    for name in names:
        for folder in PurePosixPath(file).parents:
            if str(folder / name) in files:
                found.setdefault(name, str(folder / name))
    return found


def parts_of(file: str) -> list[str]:
    split = _SPLIT.fullmatch(file)
    if not split:
        return [file]
    return [f"{split[1]}-{number:05}-of-{split[3]}.gguf" for number in range(1, max(1, int(split[3])) + 1)]


def usual_spelling(text: str) -> str:
    return text.upper().replace("FP16", "F16").replace("FP32", "F32")


def by_quant(candidates: list[str], quant: str | None, preferred: Sequence[str] = PREFERRED_QUANTS) -> str:
    """The file of that quantisation, or of the best usual one."""
    for wanted in [quant] if quant else preferred:
        word = re.compile(rf"(?<![A-Z0-9]){re.escape(usual_spelling(wanted))}(?![A-Z0-9_])")
        if matches := [file for file in candidates if word.search(usual_spelling(file))]:
            return min(matches, key=len)
    if quant:
        raise Unavailable(f"No file is quantised as {quant}. The choices are: {', '.join(candidates[:20])}.")
    return min(candidates, key=len)
