"""Matrix products that are quicker than ggml's on AVX2: compiling the C files here, and loading them."""

import ctypes
import hashlib
import os
import shlex
import subprocess
from importlib.metadata import distributions
from pathlib import Path

from native.cpu import instruction_sets
from native.errors import NativeError

FOLDER = Path(__file__).parent
# The releases whose structs kernels.h was written against. With any other, the kernels stay out.
CHECKED = {"llama-cpp-python": "0.3.38", "pywhispercpp": "1.5.1"}
_EXTENSIONS = ("AVX2", "FMA", "F16C")


def check_supported() -> None:
    if not all(map(instruction_sets().get, _EXTENSIONS)):
        raise NativeError("they need Linux and a CPU with AVX2")
    for package, checked in CHECKED.items():
        if [found.version.partition("+")[0] for found in distributions(name=package)][:1] != [checked]:
            raise NativeError(f"they were written for {package} {checked}")


def fingerprint() -> str:
    """Changes whenever what `compile_to` makes would."""
    sources = [*sorted(FOLDER.glob("*.[ch]")), Path(__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def compile_to(target: Path) -> None:
    """For any CPU with these extensions, since a cache may move between machines."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    flags = ["-O3", "-shared", "-fPIC", "-fvisibility=hidden", *(f"-m{name.lower()}" for name in _EXTENSIONS)]
    result = subprocess.run(
        [*compiler, *flags, *FOLDER.glob("*.c"), "-o", target, "-ldl"], capture_output=True, text=True, check=False
    )
    if result.returncode:
        raise NativeError(f"the compiler failed: {result.stderr.strip()[-300:]}")


def preload(library: Path) -> None:
    """Only a ggml that is loaded after this calls the kernels."""
    try:
        ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise NativeError(f"they do not load: {error}") from None
