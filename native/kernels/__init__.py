"""Products and attention that are quicker than ggml's on x86: compiling the C files here, and loading them."""

import ctypes
import hashlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from native.binding import NativeError
from native.cpu import instruction_sets, usable_cores

FOLDER = Path(__file__).parent
# The releases whose structs ggml.h was written against. With any other, the kernels stay out.
CHECKED = {"llama-cpp-python": "0.3.38", "pywhispercpp": "1.5.1"}
FORMATS = ("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS", "MXFP4", "F16", "BF16")
WORK = (*FORMATS, "attention", "the rest")  # in the order of the bits in nodes.h
_library: ctypes.CDLL | None = None
_wrong: Collection[str] = ()
_slower: Collection[str] = ()


@dataclass(frozen=True)
class InstructionSet:
    name: str
    lanes: int  # floats in a register
    extensions: tuple[str, ...]  # by ggml's names
    flags: tuple[str, ...]


AVX2 = InstructionSet("AVX2", 8, ("AVX2", "FMA", "F16C"), ("-mavx2", "-mfma", "-mf16c"))
AVX512 = InstructionSet("AVX-512", 16, ("AVX512",), (*AVX2.flags, "-mavx512bw", "-mavx512dq", "-mavx512vl"))
VNNI = InstructionSet("AVX-512-VNNI", 16, ("AVX512_VNNI",), (*AVX512.flags, "-mavx512vnni"))


def usable_sets() -> list[InstructionSet]:
    """Those that this CPU runs, the quickest first."""
    present = instruction_sets()
    return [each for each in (VNNI, AVX512, AVX2) if all(map(present.get, each.extensions))]


def check_supported() -> None:
    if not usable_sets():
        raise NativeError("they need Linux and a CPU with AVX2")
    for package, checked in CHECKED.items():
        if [found.version.partition("+")[0] for found in distributions(name=package)][:1] != [checked]:
            raise NativeError(f"they were written for {package} {checked}")


def fingerprint() -> str:
    """Changes whenever what `compile_to` makes would."""
    sources = [*sorted(FOLDER.rglob("*.[ch]")), Path(__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def compile_to(target: Path, instructions: InstructionSet) -> None:
    """For any CPU with these instructions, since a cache may move between machines."""
    flags = ["-O2", "-ftree-vectorize", "-fno-math-errno", "-fPIC", "-fvisibility=hidden"]
    flags += [f"-DLANES={instructions.lanes}", *instructions.flags]
    sources = sorted(FOLDER.rglob("*.c"), key=lambda path: -path.stat().st_size)  # the slowest first
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(usable_cores()) as pool:
        objects = [Path(folder, f"{source.stem}.o") for source in sources]
        list(pool.map(lambda source, made: _compiler(*flags, "-c", source, "-o", made), sources, objects))
        _compiler("-shared", *objects, "-o", target, "-ldl", "-lm")


def _compiler(*arguments: str | Path) -> None:
    command = [*shlex.split(os.environ.get("CC") or "cc"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise NativeError(f"the compiler failed: {result.stderr.strip()[-300:]}")


def preload(library: Path, *, wrong: Collection[str] = (), slower: Collection[str] = ()) -> None:
    """Only a ggml that is loaded after this calls the kernels.

    `wrong` is the work that they get wrong on this CPU, and `slower` the work that llama.cpp does better.
    """
    global _library, _wrong, _slower
    _wrong = wrong
    _slower = slower
    try:
        _library = ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise NativeError(f"they do not load: {error}") from None
    fall_back(())


def handles(*work: str) -> bool:
    """Whether they are loaded, and do all of this work for llama.cpp."""
    return _library is not None and not set(work) & {*_wrong, *_slower}


def fall_back(work: Collection[str] | None = None) -> None:
    """Leave this work to ggml from now on: by default, what llama.cpp does better. Packed weights stay theirs."""
    if _library:
        names = {*_wrong, *(_slower if work is None else work)}
        ctypes.c_uint.in_dll(_library, "quartet_fallbacks").value = sum(1 << WORK.index(name) for name in names)


def nodes_run() -> int:
    """How many of ggml's operations the kernels have run in this process."""
    return ctypes.c_long.in_dll(_library, "quartet_nodes_run").value if _library else 0


def allow_packing() -> None:
    """Let them rearrange weights in memory. That is safe only where no other device will read those."""
    _set("quartet_packs", True)


def reserving(wanted: bool) -> AbstractContextManager[None]:
    """A model that loads inside keeps the weights that the kernels handle out of ggml's repacked layouts."""
    return _switched("quartet_reserves", wanted)


def shortlisting(wanted: bool) -> AbstractContextManager[None]:
    """Inside, a large output head is read at 4 bits, and only the 128 or more leading logits are made exact."""
    return _switched("quartet_shortlists", wanted)


def skip_products(wanted: bool) -> None:
    """While it is wanted, every product gives zeros at no cost."""
    _set("quartet_skips", wanted)


def node_callback() -> int | None:
    """The address of the evaluation callback in taps.c, if they are loaded."""
    return ctypes.cast(_library.quartet_on_node, ctypes.c_void_p).value if _library else None


@contextmanager
def watching(names: Collection[bytes], show: ctypes.c_void_p) -> Iterator[None]:
    """Inside, that callback hands the tensors with these names to the function `show`."""
    listed = (ctypes.c_char_p * (len(names) + 1))(*names)
    _point("quartet_show", show.value)
    _point("quartet_watched", ctypes.addressof(listed))
    try:
        yield
    finally:
        _point("quartet_watched", None)


def _point(pointer: str, address: int | None) -> None:
    if _library:
        ctypes.c_void_p.in_dll(_library, pointer).value = address


@contextmanager
def _switched(switch: str, value: bool) -> Iterator[None]:
    _set(switch, value)
    try:
        yield
    finally:
        _set(switch, False)


def _set(switch: str, value: bool) -> None:
    if _library:
        ctypes.c_bool.in_dll(_library, switch).value = value
